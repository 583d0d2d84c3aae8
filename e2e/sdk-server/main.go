// Sdk-server serves package sdkserver on standard input and output.
//
//	sdk-server NAME
package main

import (
	"context"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcage/mcpcage/e2e/internal/sdkserver"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: sdk-server NAME")
	}
	if err := sdkserver.New(os.Args[1]).Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
