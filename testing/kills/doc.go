// Package kills kills bin/terraform at every request of a command, and at
// random moments of a long apply, and checks what is left. It also takes the
// store away for a moment at those requests.
package kills
