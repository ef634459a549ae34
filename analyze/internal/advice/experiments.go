// Package advice holds the settings that are worth trying when nothing shows a culprit.
package advice

import (
	"cmp"
	"slices"
	"strings"

	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// An Experiment is a setting that cured somebody's hang, or that a library's
// manual gives for taking one layer out of play. It is never a diagnosis.
type Experiment struct {
	Setting string // NAME=value, or several parted by blanks
	Effect  string
	Source  string // an address without its scheme, or a title

	needs []known.Layer
	// avoids are the layers that the setting would lead into, or take from a job that needs them.
	avoids []known.Layer
	where  func(Situation) bool // nil for anywhere
}

// A Situation is where ranks wait, and on what.
type Situation struct {
	known.Setup
	Calls       []string
	Environment []snapshot.Fact
	OneHost     bool // all ranks are known to share one
	Live        bool // so that what is loaded is known
}

func in(prefixes ...string) func(Situation) bool {
	return func(s Situation) bool {
		return slices.ContainsFunc(s.Calls, func(call string) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(call, prefix) })
		})
	}
}

func inCollective(s Situation) bool {
	return slices.ContainsFunc(s.Calls, func(call string) bool { return known.KindOf(call).IsCollective() })
}

func acrossHosts(s Situation) bool { return !s.OneHost }

func finalizingAcrossHosts(s Situation) bool { return !s.OneHost && in("MPI_Finalize")(s) }

// inSharedMemory reports whether the ranks are not known to wait in libfabric already.
func inSharedMemory(s Situation) bool { return s.OneHost || !s.Has(known.Libfabric) }

// mayHaveROMIO reports whether Open MPI has another way to do I/O. Release 6 has
// none, and earlier ones can be built without. A dump does not tell.
func mayHaveROMIO(s Situation) bool { return s.Has(known.ROMIO) || !s.Live }

func onOtherFabric(s Situation) bool {
	return len(s.Transports) == 0 || s.Has(known.PSM2) || s.Has(known.OpenIB)
}

func on(layers ...known.Layer) []known.Layer { return layers }

// Experiments has the most specific first. docs/experiments.md lists the same rows.
var Experiments = []Experiment{
	{
		Setting: "MPICH_COLL_SYNC=MPI_Bcast", Effect: "puts a barrier before each broadcast",
		Source: "github.com/E3SM-Project/E3SM/pull/5291",
		needs:  on(known.CrayMPICH), where: in("MPI_Bcast"),
	},
	{
		Setting: "FI_CXI_RX_MATCH_MODE=software", Effect: "matches messages without the network card",
		Source: "github.com/BLAST-WarpX/warpx/pull/4235",
		needs:  on(known.Slingshot), where: in("MPI_Wait", "MPI_Test"),
	},
	{
		Setting: "MPICH_SMP_SINGLE_COPY_MODE=NONE", Effect: "copies through buffers within a node",
		Source: "github.com/BLAST-WarpX/warpx/pull/4235",
		needs:  on(known.CrayMPICH), where: in("MPI_Wait", "MPI_Test"),
	},
	{
		Setting: "FI_MR_CACHE_MONITOR=kdreg2", Effect: "watches registered memory another way; memhooks is a third",
		Source: "github.com/E3SM-Project/E3SM/pull/6687",
		needs:  on(known.Slingshot),
	},
	{
		Setting: "I_MPI_DAPL_UD=on", Effect: "needs no connection for each pair of ranks",
		Source: "software.intel.com/en-us/articles/dapl-ud-support-in-intel-mpi-library",
		needs:  on(known.DAPL),
	},
	{
		Setting: "OMPI_MCA_coll_hcoll_enable=0", Effect: "leaves hcoll out",
		Source: "github.com/open-mpi/ompi/issues/11087",
		needs:  on(known.OpenMPI, known.Hcoll),
	},
	{
		Setting: "OMPI_MCA_io=^ompio", Effect: "does MPI-IO through ROMIO, if `ompi_info` lists it",
		Source: "github.com/HDFGroup/hdf5/issues/1227",
		needs:  on(known.OpenMPI, known.OMPIO), where: mayHaveROMIO,
	},
	{
		Setting: "OMPI_MCA_btl=^vader", Effect: "leaves shared memory out",
		Source: "github.com/open-mpi/ompi/issues/6390",
		needs:  on(known.OpenMPI, known.Vader),
	},
	{
		Setting: "OMPI_MCA_btl=^sm", Effect: "leaves shared memory out",
		Source: "github.com/open-mpi/ompi/issues/7642",
		needs:  on(known.OpenMPI, known.SharedSM),
	},
	{
		Setting: "OMPI_MCA_btl_tcp_if_include=INTERFACE", Effect: "keeps TCP to an interface that all hosts can reach",
		Source: "github.com/open-mpi/ompi/issues/4963",
		needs:  on(known.OpenMPI, known.TCP), where: acrossHosts,
	},
	{
		Setting: "OMPI_MCA_pml=ob1", Effect: "leaves UCX out",
		Source: "docs.open-mpi.org/en/v5.0.0/tuning-apps/networking/tcp.html",
		needs:  on(known.OpenMPI, known.UCX), avoids: on(known.GPURuntime),
	},
	{
		Setting: "OMPI_MCA_mtl=^ofi OMPI_MCA_btl=^ofi", Effect: "leaves libfabric out",
		Source: "github.com/open-mpi/ompi/issues/11295",
		needs:  on(known.OpenMPI, known.Libfabric), avoids: on(known.GPURuntime),
	},
	{
		Setting: "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp", Effect: "sends everything over TCP",
		Source: "docs.open-mpi.org/en/v5.0.0/tuning-apps/networking/tcp.html",
		needs:  on(known.OpenMPI), avoids: on(known.TCP, known.GPURuntime), where: onOtherFabric,
	},
	{
		Setting: "OMPI_MCA_coll=basic,tuned,libnbc,self,inter", Effect: "leaves han out",
		Source: "github.com/open-mpi/ompi/issues/13082",
		needs:  on(known.OpenMPI, known.Han), avoids: on(known.GPURuntime), where: inCollective,
	},
	{
		Setting: "OMPI_MCA_coll=basic,libnbc,self,inter", Effect: "takes the plainest collective algorithms",
		Source: "github.com/open-mpi/ompi/issues/11168",
		needs:  on(known.OpenMPI, known.Tuned), avoids: on(known.GPURuntime), where: inCollective,
	},
	{
		Setting: "UCX_TLS=ud,sm,self", Effect: "uses InfiniBand's datagrams in place of its connections",
		Source: "github.com/openucx/ucx/issues/1502",
		needs:  on(known.UCX), avoids: on(known.Datagrams, known.GPURuntime), where: finalizingAcrossHosts,
	},
	{
		Setting: "UCX_NET_DEVICES=DEVICE", Effect: "keeps UCX to a device that all hosts can reach",
		Source: "docs.nvidia.com/doca/archive/2-9-0/DOCA+UCX",
		needs:  on(known.UCX), where: acrossHosts,
	},
	{
		Setting: "UCX_RNDV_THRESH=inf", Effect: "sends without waiting for the receiver",
		Source: "github.com/open-mpi/ompi/issues/11168",
		needs:  on(known.UCX),
	},
	{
		Setting: "FI_PROVIDER=tcp", Effect: "takes libfabric's plainest provider",
		Source: "github.com/open-mpi/ompi/issues/11295",
		needs:  on(known.Libfabric), avoids: on(known.Slingshot, known.FabricTCP, known.GPURuntime),
	},
	{
		Setting: "I_MPI_FABRICS=ofi", Effect: "leaves Intel's shared memory out",
		Source: "Intel MPI 2019 Developer Reference, Communication Fabrics Control",
		needs:  on(known.IntelMPI), avoids: on(known.DAPL), where: inSharedMemory,
	},
	{
		Setting: "MPIR_CVAR_NOLOCAL=1", Effect: "leaves MPICH's own shared memory out",
		Source: "github.com/ai2cm/fv3core/pull/583",
		needs:  on(known.MPICH), avoids: on(known.GPURuntime),
	},
	{
		Setting: "NCCL_P2P_DISABLE=1", Effect: "leaves direct copies between GPUs out",
		Source: "github.com/NVIDIA/nccl/issues/199",
		needs:  on(known.NCCLLayer),
	},
	{
		Setting: "NCCL_SOCKET_IFNAME=INTERFACE", Effect: "keeps NCCL to an interface that all hosts can reach",
		Source: "docs.nvidia.com/deeplearning/nccl/user-guide/docs/_sources/troubleshooting/networking_troubleshooting.rst.txt",
		needs:  on(known.NCCLLayer), where: acrossHosts,
	},
}

// For returns up to three experiments that fit, and are not set already.
func For(s Situation) (fitting []Experiment) {
	const most = 3
	for _, e := range Experiments {
		lacking := slices.ContainsFunc(e.needs, func(layer known.Layer) bool { return !s.Has(layer) })
		if !lacking && !slices.ContainsFunc(e.avoids, s.Has) && (e.where == nil || e.where(s)) && !e.isSet(s.Environment) && len(fitting) < most {
			fitting = append(fitting, e)
		}
	}
	return fitting
}

// placeholders stand for a value that only the user knows.
var placeholders = []string{"INTERFACE", "DEVICE"}

// switches gives one spelling of the values that turn something on or off.
var switches = map[string]string{"on": "1", "yes": "1", "true": "1", "enable": "1", "off": "0", "no": "0", "false": "0", "disable": "0"}

func (e Experiment) isSet(environment []snapshot.Fact) bool {
	return !slices.ContainsFunc(strings.Fields(e.Setting), func(setting string) bool { return !holds(environment, setting) })
}

func holds(environment []snapshot.Fact, setting string) bool {
	name, want, _ := strings.Cut(setting, "=")
	have := snapshot.Lookup(environment, snapshot.FactName(name))
	if slices.Contains(placeholders, want) {
		return have != ""
	}
	have, want = strings.ToLower(have), strings.ToLower(want)
	if excluded, ok := strings.CutPrefix(want, "^"); ok && have != "" { // a list of components, to use or to leave out
		return slices.Contains(strings.Split(strings.TrimPrefix(have, "^"), ","), excluded) == strings.HasPrefix(have, "^")
	}
	return have == want || have != "" && cmp.Or(switches[have], have) == cmp.Or(switches[want], want)
}

// Excluding returns the setting that keeps a setup off an interface, and
// whether the environment has it already.
func Excluding(s Situation, device string) (setting string, isSet bool) {
	value := func(name snapshot.FactName) string { return snapshot.Lookup(s.Environment, name) }
	names := func(name snapshot.FactName) bool { return strings.Contains(value(name), device) }
	omits := func(name snapshot.FactName) bool {
		return value(name) != "" && names(name) == strings.HasPrefix(value(name), "^")
	}
	switch {
	case s.Has(known.NCCLLayer):
		return "NCCL_SOCKET_IFNAME=^lo," + device, omits("NCCL_SOCKET_IFNAME")
	case s.Has(known.UCX):
		return "UCX_NET_DEVICES to a device other than " + device, omits("UCX_NET_DEVICES")
	case s.Has(known.Libfabric):
		return "FI_TCP_IFACE to an interface other than " + device, omits("FI_TCP_IFACE")
	case s.Has(known.OpenMPI) && value("OMPI_MCA_btl_tcp_if_include") != "": // which cannot go with an exclusion
		return "OMPI_MCA_btl_tcp_if_include without " + device, omits("OMPI_MCA_btl_tcp_if_include")
	case s.Has(known.OpenMPI):
		return "OMPI_MCA_btl_tcp_if_exclude=" + cmp.Or(value("OMPI_MCA_btl_tcp_if_exclude"), "lo") + "," + device, names("OMPI_MCA_btl_tcp_if_exclude")
	}
	return "your MPI's choice of interfaces to leave out " + device, false
}
