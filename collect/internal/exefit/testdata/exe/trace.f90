! Prints gfortran's backtrace. -DOTHER makes a slightly different build.
module field_reader
contains
  subroutine read_interpolated(n)
    integer :: n
    call backtrace() ! @interpolated
    n = n + 1
  end subroutine

  subroutine read_initial(n)
    integer :: n
#ifdef OTHER
    n = n * n + 12345
#endif
    call read_interpolated(n) ! @initial
    n = n + 1
  end subroutine
end module

program ocean
  use field_reader
  integer :: n = 0
  call read_initial(n) ! @program
end program
