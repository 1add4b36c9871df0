! Fortran with a module, a contained procedure and OpenMP.
module solver
  implicit none
contains
  subroutine relax(total, rounds)
    real(8), intent(inout) :: total
    integer, intent(in) :: rounds
    integer :: round
    !$omp parallel do reduction(+:total) num_threads(2)
    do round = 1, rounds
      total = total + sqrt(dble(round)) / (round + 1)
    end do
  end subroutine

  subroutine iterate(total, rounds)
    real(8), intent(inout) :: total
    integer, intent(in) :: rounds
    call smooth()
    call relax(total, rounds)
    call smooth()
  contains
    subroutine smooth()
      integer :: round
      do round = 1, rounds / 8
        total = sqrt(total + round)
      end do
    end subroutine
  end subroutine
end module

program simulation
  use solver
  implicit none
  real(8) :: total = 0
  call iterate(total, 40000000 + command_argument_count())
  print *, total
end program
