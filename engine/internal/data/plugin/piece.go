package plugin

// A Piece is a stretch of a text that a step puts together.
type Piece struct {
	Text string
	// Source names a value in errors. It is empty for what the workflow's author wrote.
	Source string
	// Own means that a value is one of the workflow's params.
	Own bool
}

// A Joiner puts pieces together so that each value stays one value. Escapes that a value has already are kept.
type Joiner func([]Piece) (string, error)
