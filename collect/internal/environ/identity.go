package environ

import (
	"cmp"
	"strconv"
	"strings"

	"hangdump/collect/snapshot"
)

// A Scheme is the variables in which one kind of launcher tells a process its rank.
type Scheme struct {
	marker string // must be set too, where the rank's variable alone is ambiguous
	rank   string
	size   []string
	local  string   // the number of the world's ranks on this host
	world  []string // equal on all nodes, and different for each world
	worker bool     // it numbers the workers that a task has started
}

// schemes are in order of trust. A launcher that runs inside another passes the
// outer one's variables on, so the inner ones come first, and Slurm's last.
var schemes = []Scheme{
	// torchrun
	{marker: "TORCHELASTIC_RUN_ID", rank: "RANK", size: []string{"WORLD_SIZE"}, local: "LOCAL_WORLD_SIZE", world: []string{"MASTER_PORT"}, worker: true},
	// Hydra, of MPICH and Intel MPI
	{marker: "MPI_LOCALNRANKS", rank: "PMI_RANK", size: []string{"PMI_SIZE"}, local: "MPI_LOCALNRANKS", world: []string{"I_MPI_HYDRA_UUID"}},
	// Open MPI's mpirun
	{rank: "OMPI_COMM_WORLD_RANK", size: []string{"OMPI_COMM_WORLD_SIZE"}, local: "OMPI_COMM_WORLD_LOCAL_SIZE", world: []string{"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}},
	// MVAPICH's mpirun_rsh, before and since version 3
	{rank: "MV2_COMM_WORLD_RANK", size: []string{"MV2_COMM_WORLD_SIZE"}, local: "MV2_COMM_WORLD_LOCAL_SIZE", world: []string{"MPIRUN_ID"}},
	{rank: "MVP_COMM_WORLD_RANK", size: []string{"MVP_COMM_WORLD_SIZE"}, local: "MVP_COMM_WORLD_LOCAL_SIZE", world: []string{"MPIRUN_ID"}},
	// IBM's jsrun
	{rank: "JSM_NAMESPACE_RANK", size: []string{"JSM_NAMESPACE_SIZE"}, local: "JSM_NAMESPACE_LOCAL_SIZE", world: []string{"PMIX_NAMESPACE"}},
	// HPE's PALS and Cray's ALPS
	{rank: "PALS_RANKID", size: []string{"PMI_SIZE"}, local: "PALS_LOCAL_SIZE", world: []string{"PALS_APID"}},
	{rank: "ALPS_APP_PE", world: []string{"ALPS_APP_ID"}},
	// Flux
	{rank: "FLUX_TASK_RANK", size: []string{"FLUX_JOB_SIZE"}, world: []string{"FLUX_JOB_ID"}},
	// srun --mpi=pmix, and any other server of PMIx
	{rank: "PMIX_RANK", size: []string{"SLURM_STEP_NUM_TASKS"}, world: []string{"PMIX_NAMESPACE"}},
	// srun --mpi=pmi2, and any other server of PMI
	{rank: "PMI_RANK", size: []string{"PMI_SIZE"}},
	// DeepSpeed, and others that follow torch.distributed
	{marker: "LOCAL_RANK", rank: "RANK", size: []string{"WORLD_SIZE"}, local: "LOCAL_SIZE", world: []string{"MASTER_PORT"}, worker: true},
	// srun with any other plug-in
	{marker: "SLURM_STEP_ID", rank: slurmRank, size: []string{"SLURM_STEP_NUM_TASKS"}},
}

const slurmRank = "SLURM_PROCID"

// An Identity is what a process's environment says that it is. Wrappers and
// helper children inherit it, so it does not yet make the process a rank.
type Identity struct {
	Scheme      *Scheme // nil if there is no rank
	World       string
	Rank        int
	Size, Local int
	Job, Step   string // Step is "" in the batch script and in salloc's shell
	Node        string
	Spawned     bool // its world was made by MPI_Comm_spawn
	Task        bool // its world is the tasks of its Slurm step, in their order
}

// Identify returns what the most trusted scheme that is set says.
func Identify(env Variables) Identity { return Claims(env)[0] }

// Claims returns what each scheme that is set says, the most trusted first. If
// none is, it returns one identity without a rank.
func Claims(env Variables) []Identity {
	rankless := Identity{Rank: snapshot.NoRank, Job: jobOf(env), Node: env.Get("SLURMD_NODENAME")}
	// The steps that are not srun's have numbers just under 2^32.
	if step, ok := count(env.Get("SLURM_STEP_ID")); ok {
		rankless.Step = strconv.Itoa(step)
	}
	var claims []Identity
	for i := range schemes {
		s, id := &schemes[i], rankless
		rank, ok := count(env.Get(s.rank))
		if !ok || s.marker != "" && env.Get(s.marker) == "" || s.rank == slurmRank && id.Step == "" {
			continue
		}
		id.Scheme, id.Rank, id.World = s, rank, env.first(s.world...)
		if size, ok := count(env.first(s.size...)); ok && size > rank {
			id.Size = size
		}
		id.Spawned = env.Get("OMPI_PARENT_PORT") != "" || env.Get("PMI_SPAWNED") == "1"
		id.Local, _ = count(env.Get(s.local))
		id.Task = id.Step != "" && env.Get(slurmRank) == strconv.Itoa(rank) && env.Get("SLURM_STEP_NUM_TASKS") == strconv.Itoa(id.Size)
		claims = append(claims, id)
	}
	if len(claims) == 0 {
		return []Identity{rankless}
	}
	return claims
}

// IsWorker reports whether the rank is one that a training launcher has given.
func (id Identity) IsWorker() bool { return id.Scheme != nil && id.Scheme.worker }

// jobOf returns the id of the Slurm, PBS or LSF job, without a server's name.
func jobOf(env Variables) string {
	job, _, _ := strings.Cut(env.first("SLURM_JOB_ID", "PBS_JOBID"), ".")
	if job != "" {
		return job
	}
	job = env.Get("LSB_JOBID")
	if index := env.Get("LSB_JOBINDEX"); job != "" && index != "" && index != "0" {
		return job + "[" + index + "]"
	}
	return job
}

// count parses a rank or a size, up to the limit on ranks.
func count(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil || n > 1<<24 {
		return 0, false
	}
	return int(n), true
}

// FullStep returns "job.step", as Slurm's messages have it.
func (id Identity) FullStep() string {
	if id.Job == "" {
		return ""
	}
	return id.Job + "." + cmp.Or(id.Step, "batch")
}

// Apart makes a launcher's name that of a world: MPICH 5 starts a spawned world from its parent's proxy.
func (id Identity) Apart(launcher string) string {
	if id.Spawned {
		return launcher + "-spawned"
	}
	return launcher
}

// SameRank reports whether one process may have inherited its identity from the other.
func (id Identity) SameRank(other Identity) bool {
	return id.Scheme == other.Scheme && id.World == other.World && id.Rank == other.Rank
}
