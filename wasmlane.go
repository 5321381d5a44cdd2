// Package wasmlane is the top of the module. Programs import package core, and
// policies import package sdk.
package wasmlane

import "embed"

// SDK holds the folder sdk, from which `wasmlane plugin new` gives a policy its
// own copy. It is here since a package can embed only what lies beneath it.
//
//go:embed sdk
var SDK embed.FS
