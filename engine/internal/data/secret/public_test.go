package secret

import "testing"

func TestNamesAreNotMasked(t *testing.T) {
	s := setOf("bob", "apps", "credentials", "hunter2", "bob-credentials-key")
	s.AddName("User", "apps", "bob")
	s.AddName("Secret", "apps", "bob-credentials")
	s.AddName("ConfigMap", "apps", "for-hunter2")
	s.ConcealName("ConfigMap", "for-hunter2")
	s.AddName("ConfigMap", "apps", "bob")
	s.ConcealName("ConfigMap", "bob")
	s.AddName("Job", "apps", "bob-credentials-1")
	s.ConcealName("Job", "bob-credentials-1")
	s.AddPhrase("ask bob")
	s.AddPhrase("hunter2")
	for text, want := range map[string]string{
		"Secret apps/bob-credentials of User apps/bob":      "",
		"User bob in namespace apps does not exist":         "",
		`users.example.com "bob" is forbidden`:              "",
		`secrets "bob-credentials" in the namespace "apps"`: "",
		"Job apps/bob-credentials-1":                        "",
		"ConfigMap bob":                                     "ConfigMap [secret]",
		"ask bob":                                           "",
		"the password is bob":                               "the password is [secret]",
		`Invalid value: "bob"`:                              `Invalid value: "[secret]"`,
		"User apps/bob has credentials":                     "User apps/bob has [secret]",
		"xbob-credentials":                                  "xbob-[secret]",
		"bob-credentials-key":                               "[secret]",
		"ConfigMap apps/for-hunter2":                        "ConfigMap apps/for-[secret]",
		"hunter2":                                           "[secret]",
	} {
		if want == "" {
			want = text
		}
		if got := s.Mask(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRevealShowsOnlyThatText(t *testing.T) {
	s := setOf("admin", "admin123")
	s.Reveal([]any{"admin"})
	if got := s.Mask("admin has admin123"); got != "admin has [secret]" || !s.In("admin") {
		t.Errorf("got %s", got)
	}
}
