// Package links tests that the documentation hangs together: every relative link
// and anchor in a Markdown file resolves, and every page that another file names exists.
// It also tests that the messages which the troubleshooting page quotes are the product's.
package links
