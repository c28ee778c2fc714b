// Package xsd validates XML messages against a schema, on sending and on receipt.
//
// It needs cgo, libxml2 with its headers (libxml2-dev on Debian) and the build tag libxml2. Without
// the tag the package is empty.
//
// Neither a schema nor a message can make it read a file or use the network: a DOCTYPE, and so any
// entity, is refused in both, as is a schema that includes or imports another.
package xsd
