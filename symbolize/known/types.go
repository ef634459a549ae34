package known

// opaqueTypes hold characters, handles, addresses or readings of a clock, though they are made of numbers.
var opaqueTypes = patterns{
	"wchar_t", "wint_t", "char8_t", "char16_t", "char32_t", "byte", "FILE",
	"intptr_t", "uintptr_t", "c_ptr", "c_funptr", "pid_t", "pthread_*", "sem_t", "omp_lock_t", "omp_nest_lock_t",
	"time_t", "clock_t", "timespec", "timeval", "tm", "timer_t",
	"MPI_Comm", "MPI_Group", "MPI_Datatype", "MPI_Op", "MPI_Request", "MPI_Status", "MPI_Win", "MPI_File", "MPI_Info",
	"MPI_Errhandler", "MPI_Message", "MPI_Session", "MPI_Aint", "MPI_Fint", "ompi_*", "opal_*",
	"mpi_comm", "mpi_group", "mpi_datatype", "mpi_op", "mpi_request", "mpi_status", "mpi_win", "mpi_file", "mpi_info",
	"mpi_errhandler", "mpi_message", "mpi_session", "hid_t",
}

// IsOpaqueType reports whether the values of a type, by its name in the source, are never to be read out.
func IsOpaqueType(name string) bool { return opaqueTypes.match(name) }
