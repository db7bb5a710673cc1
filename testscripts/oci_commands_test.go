package testscripts

import "github.com/rogpeppe/go-internal/testscript"

func addOCI(*testscript.Params) {}
