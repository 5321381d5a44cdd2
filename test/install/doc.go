// Package install holds only tests, of what a user of the module gets. Those behind the
// build tag install, which `make test-install` runs, install the last commit in each way.
package install
