package expression

// randomAlphabet suits names and passwords alike. It has 32 characters, so each takes five bits with no bias.
const randomAlphabet = "abcdefghijkmnpqrstuvwxyz23456789"

const longestRandomString = 4096

func randomString(e *evaluation, args []any) (any, error) {
	n := args[0].(int64)
	switch {
	case e.env.Random == nil:
		return nil, mistake("it is allowed only in a tick or under once")
	case n < 1 || n > longestRandomString:
		return nil, mistake("the length must be from 1 to 4096")
	}
	text := e.env.Random(int(n))
	for i, b := range text {
		text[i] = randomAlphabet[int(b)%len(randomAlphabet)]
	}
	return string(text), nil
}
