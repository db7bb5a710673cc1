package graph

import "testing"

func TestLabelsStayText(t *testing.T) {
	for text, want := range map[string]string{
		`if: a.b == 'é' && !c || {d}`: `if: a.b == 'é' && !c || {d}`,
		`"] --> x`:                    `#34;#93; --#62; x`,
		"<b>&lt; #35;":                "#60;b#62;#38;lt#59; #35;35#59;",
		"`*a* _b_`\\n":                "#96;#42;a#42; #95;b#95;#96;#92;n",
		"%%{init}%% $$x$$\n":          "#37;#37;{init}#37;#37; #36;#36;x#36;#36;#10;",
		"fa:fa-user direction TB":     "fa#58;fa-user direction#32;TB",
	} {
		if got := escaped(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
