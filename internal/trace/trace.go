// Package trace writes s3ha's lines of TF_LOG. They never hold state content or
// secrets. Text from the store or the environment is printed with %q.
package trace

import "log"

// Printf logs one line at the level DEBUG.
func Printf(format string, args ...any) { log.Printf("[DEBUG] s3ha: "+format, args...) }
