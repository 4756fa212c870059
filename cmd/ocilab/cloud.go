package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// cloud is the daemon's side of the commands in this file.
type cloud struct{ sim *ocisim.Sim }

type capacityOrder struct {
	Pool ocisim.Pool
	Free float64
}

func (f *folder) capacityCommand() *cobra.Command {
	var o capacityOrder
	cmd := &cobra.Command{
		Use:     "capacity --free-ocpus N|unlimited",
		Short:   "Set the free OCPUs of each matching pool",
		Example: "  ocilab capacity --capacity-type spot --free-ocpus 0",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.order(cmd, "capacity", o) },
	}
	placeFlags(cmd, &o.Pool.Shape, &o.Pool.AD)
	capacityTypeFlag(cmd, &o.Pool.CapacityType)
	cmd.Flags().Var(parsed[float64]{&o.Free, "N|unlimited", parseFreeOCPUs}, "free-ocpus", "free OCPUs in each pool")
	cmd.MarkFlagsOneRequired("free-ocpus")
	return cmd
}

func (c cloud) setCapacity(o capacityOrder) (string, error) {
	free := fmt.Sprintf("%.0f", o.Free)
	if o.Free == ocisim.Unlimited {
		free = "unlimited"
	}
	return "Each matching pool has " + free + " free OCPUs.", c.sim.SetCapacity(o.Pool, o.Free)
}

type faultOrder struct {
	Fault ocisim.Fault
	Clear bool
}

func (f *folder) faultCommand() *cobra.Command {
	var o faultOrder
	var kinds []string
	for _, kind := range ocisim.FaultKinds() {
		kinds = append(kinds, string(kind))
	}
	cmd := &cobra.Command{
		Use:       "fault KIND",
		Short:     "Make the cloud misbehave, or stop it with --clear",
		Long:      "Make the cloud misbehave, or stop it with --clear. The kinds are:\n  " + strings.Join(kinds, "\n  "),
		Example:   "  ocilab fault limit --shape VM.Standard.E5.Flex\n  ocilab fault denied --operation ListInstances --count 3\n  ocilab fault --clear",
		ValidArgs: kinds,
		Args:      cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				o.Fault.Kind = ocisim.FaultKind(strings.ToLower(strings.TrimSpace(args[0])))
			}
			if o.Fault.Kind == "" && (!o.Clear || len(args) == 1) {
				return fmt.Errorf("name a kind of fault: %s", strings.Join(kinds, ", "))
			}
			return f.order(cmd, "fault", o)
		},
	}
	placeFlags(cmd, &o.Fault.Shape, &o.Fault.AD)
	capacityTypeFlag(cmd, &o.Fault.CapacityType)
	flags := cmd.Flags()
	flags.Var(parsed[string]{(*string)(&o.Fault.Operation), "name", nonEmpty}, "operation", "only this API operation, such as ListInstances")
	flags.Var(parsed[int]{&o.Fault.Count, "N", parseCount}, "count", "strike this many calls (default until cleared)")
	flags.DurationVar(&o.Fault.Delay, "delay", 0, "how long a slow answer takes")
	flags.BoolVar(&o.Fault.Regional, "regional", false, "name a regional limit or quota")
	flags.BoolVar(&o.Clear, "clear", false, "remove the matching faults; without a kind, those of every kind")
	cmd.MarkFlagsMutuallyExclusive("count", "clear")
	return cmd
}

func (c cloud) fault(o faultOrder) (string, error) {
	if !o.Clear {
		return fmt.Sprintf("The fault %s is set.", o.Fault.Kind), c.sim.AddFault(o.Fault)
	}
	removed, err := c.sim.RemoveFaults(o.Fault)
	return fmt.Sprintf("Faults cleared: %d.", removed), err
}

func (f *folder) preemptCommand() *cobra.Command {
	var p ocisim.Preemption
	cmd := &cobra.Command{
		Use:   "preempt",
		Short: "Reclaim the matching spot instances",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.order(cmd, "preempt", p) },
	}
	placeFlags(cmd, &p.Shape, &p.AD)
	cmd.Flags().Var(parsed[string]{&p.InstanceID, "OCID", nonEmpty}, "instance", "only this instance")
	cmd.Flags().DurationVar(&p.Notice, "notice", ocisim.DefaultNotice, "time from the event to the termination")
	cmd.Flags().BoolVar(&p.LoseEvent, "lose-event", false, "publish no event")
	return cmd
}

func (c cloud) preempt(p ocisim.Preemption) (string, error) {
	ids, err := c.sim.Preempt(p)
	if len(ids) == 0 {
		return "No live spot instance matches.", withHint(err)
	}
	return fmt.Sprintf("Ending in %s:\n%s", p.Notice, strings.Join(ids, "\n")), err
}

func withHint(err error) error {
	if errors.Is(err, ocisim.ErrNoInstance) {
		return fmt.Errorf("%w; `ocilab state` lists the instances", err)
	}
	return err
}

type maintenanceOrder struct {
	Instance, Action string
	In, Leeway       time.Duration
	Cancel           bool
}

func (f *folder) maintenanceCommand() *cobra.Command {
	var o maintenanceOrder
	cmd := &cobra.Command{
		Use:   "maintenance --instance OCID (--in 72h | --cancel)",
		Short: "Schedule, move or cancel maintenance for an instance",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.In < 0 || o.Leeway < 0 {
				return errors.New("--in and --leeway cannot be negative")
			}
			return f.order(cmd, "maintenance", o)
		},
	}
	flags := cmd.Flags()
	flags.Var(parsed[string]{&o.Instance, "OCID", nonEmpty}, "instance", "the instance")
	flags.DurationVar(&o.In, "in", 0, "time until the window starts")
	flags.DurationVar(&o.Leeway, "leeway", 7*24*time.Hour, "how far the start may be postponed; 0 forbids it")
	flags.StringVar(&o.Action, "action", "", "REBOOT_MIGRATION, TERMINATE, STOP or NONE (default a reboot; spot is terminated)")
	flags.BoolVar(&o.Cancel, "cancel", false, "cancel the scheduled event")
	cmd.MarkFlagsOneRequired("instance")
	cmd.MarkFlagsOneRequired("in", "cancel")
	cmd.MarkFlagsMutuallyExclusive("in", "cancel")
	return cmd
}

func (c cloud) maintenance(o maintenanceOrder) (string, error) {
	if o.Cancel {
		return "The maintenance is cancelled.", c.sim.CancelMaintenance(o.Instance)
	}
	start := time.Now().Add(o.In)
	_, err := c.sim.ScheduleMaintenance(ocisim.Maintenance{
		InstanceID: o.Instance, Start: start, HardDue: start.Add(o.Leeway), CanReschedule: o.Leeway > 0,
		Action: ocisim.MaintenanceAction(strings.ToUpper(o.Action)),
	})
	return "Maintenance starts at " + start.Format(time.RFC3339) + ".", withHint(err)
}
