package core

func serveOperations(*Node) {}
