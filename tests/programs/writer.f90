! Writes records to two files and reads one back, in regions.
program writer
  use defprof
  implicit none
  character(16) :: name = 'checkpoint'
  real(8) :: values(20000) = 1
  integer :: step

  open(10, file='data/state.bin', form='unformatted')
  open(11, file='data/log.txt')
  do step = 1, 20
    call defprof_region_begin(name)
    call defprof_attribute('step', step)
    call defprof_attribute('large', 2_8**40)
    call defprof_attribute('format', 'binary  ')
    write(10) values
    write(11, *) step, values(1:50)
    call defprof_region_end('checkpoint')
  end do
  call defprof_mark('written')
  rewind(10)
  read(10) values
  close(10)
  close(11)
end program
