// Package web embeds the dashboard's style sheet, scripts and icon.
//
// The files are served as written: there is no build step and nothing is
// fetched from another host. They hold no data, so they need no token.
package web

import "embed"

// Files holds the assets, in the folder "static".
//
//go:embed static
var Files embed.FS
