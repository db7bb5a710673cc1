package testscripts

import "github.com/rogpeppe/go-internal/testscript"

func addBigIP(*testscript.Params) {}
