! Each thread works on 4 MB of local array, as Fortran programs do.
program arrays
  implicit none
  double precision :: total
  total = 0
  !$omp parallel reduction(+:total)
  call relax(total)
  !$omp end parallel
  print *, total
end program

subroutine relax(total)
  implicit none
  double precision :: total, field(500000)
  integer :: round, cell
  field = 1
  do round = 1, 150
    do cell = 2, size(field)
      field(cell) = (field(cell - 1) + field(cell) + round) / 2
    end do
  end do
  total = total + field(size(field))
end subroutine
