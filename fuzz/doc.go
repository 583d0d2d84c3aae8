// Package fuzz holds fuzz targets for mcpcage's exported packages. go test runs
// their seeds; docs/testing.md says how to fuzz.
package fuzz
