//go:build !linux

package main

import (
	"errors"
	"log"
)

const lingerCommand = "--linger"

func linger() { log.Fatal("this mode needs Linux") }

func (s *server) fork() { linger() }

func probeSystem(string, string) (string, error) { return "", errors.ErrUnsupported }
