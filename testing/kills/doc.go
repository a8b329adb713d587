// Package kills kills bin/terraform at every request of a command, and at
// random moments of a long apply, and checks what is left.
package kills
