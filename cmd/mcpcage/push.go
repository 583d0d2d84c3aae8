package main

type pushCmd struct{}
