// Package extras is empty: each feature of this module is a package below it, and links only its own
// dependencies. The manual is docs/toolkit.md.
package extras
