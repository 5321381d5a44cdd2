//go:build !amd64

package vector

func accelerate(kernels table) table { return kernels }
