package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

const help = `Type a command here:

  down REGION [refuse|503|silent]   take a region down, as in: down us-east-1
  up REGION                         bring it back, with its data
  show                              list what each region holds
  quit                              end the sandbox, as Ctrl-C does
`

var errQuit = errors.New("quit")

// console carries out the user's commands.
type console struct {
	rig     *rig.Rig
	out     io.Writer
	outages map[string]region.Outage
}

func newConsole(r *rig.Rig, out io.Writer) *console {
	return &console{rig: r, out: out, outages: map[string]region.Outage{}}
}

func (c *console) execute(words []string) error {
	if len(words) == 0 {
		return nil
	}
	switch command, args := words[0], words[1:]; {
	case command == "down" && len(args) == 1:
		return c.setOutage(args[0], region.Refuse)
	case command == "down" && len(args) == 2:
		return c.setOutage(args[0], region.Outage(args[1]))
	case command == "up" && len(args) == 1:
		return c.setOutage(args[0], region.Up)
	case command == "show" && len(args) == 0:
		c.show()
	case command == "quit" && len(args) == 0:
		return errQuit
	default:
		fmt.Fprint(c.out, help)
	}
	return nil
}

func (c *console) setOutage(name string, o region.Outage) error {
	r := c.rig.Cloud.Region(name)
	if r == nil {
		return fmt.Errorf("there is no region %q: `show` lists them", name)
	}
	if err := r.SetOutage(o); err != nil {
		return err
	}
	c.outages[name] = o
	fmt.Fprintln(c.out, name, "is", c.standing(name))
	return nil
}

func (c *console) standing(name string) string {
	if o, ok := c.outages[name]; ok && o != region.Up {
		return fmt.Sprintf("down (%s)", o)
	}
	return "up"
}

func (c *console) show() {
	for _, site := range c.rig.Sites {
		fmt.Fprintln(c.out, site.Region, "is", c.standing(site.Region))
		for _, key := range c.rig.Cloud.Bucket(site.Bucket).Keys() {
			detail := ""
			if state, err := c.rig.State(site.Bucket, key); err == nil {
				detail = fmt.Sprintf(": serial %d, %d resources", state.Serial, len(state.Instances))
			}
			fmt.Fprintf(c.out, "  object %q%s\n", site.Bucket+"/"+key, detail)
		}
		for _, id := range c.rig.Cloud.Region(site.Region).Table(rig.Table).Keys() {
			fmt.Fprintf(c.out, "  item %q\n", id)
		}
	}
}
