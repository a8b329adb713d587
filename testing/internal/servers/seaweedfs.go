package servers

import (
	"context"
	"errors"
)

// StartSeaweedFS starts SeaweedFS, which serves S3 alone and keeps its data in
// dir, so that it survives Kill and Restart. Several can run at once, each with
// its own dir. The caller must call Kill.
func StartSeaweedFS(ctx context.Context, dir string) (*Server, error) {
	portFlags := []string{
		"-s3.port", "-master.port", "-volume.port", "-filer.port",
		"-s3.port.grpc", "-master.port.grpc", "-volume.port.grpc", "-filer.port.grpc",
	}
	ports, err := freePorts(len(portFlags))
	if err != nil {
		return nil, err
	}
	s := &Server{URL: loopbackURL(ports[0]), program: "weed", dir: dir}
	s.args = []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		// Each bucket takes seven volumes.
		"-master.volumeSizeLimitMB=64", "-volume.max=1000",
		"-volume.minFreeSpace=0", "-volume.preStopSeconds=0",
		"-s3", "-s3.port.iceberg=0",
		// Relative, because a socket's path may not be much longer than 100 bytes.
		"-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
	}
	for i, flag := range portFlags {
		s.args = append(s.args, flag+"="+ports[i])
	}
	master := loopbackURL(ports[1])
	s.ready = func(ctx context.Context) error {
		// The gateway answers before the master can place data.
		return errors.Join(get(ctx, s.URL), get(ctx, master+"/dir/assign"))
	}
	return s, s.Restart(ctx)
}
