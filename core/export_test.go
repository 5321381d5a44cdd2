package core

import "github.com/wasmlane/wasmlane/hostfabric"

// OnNetwork lets the tests outside this package replace the real drivers.
func OnNetwork(config Config, network hostfabric.Driver) Config {
	config.network = network
	return config
}
