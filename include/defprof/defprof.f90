! The annotations of <defprof/annotate.h>, for Fortran. It has only interfaces, so a program needs
! no object file of it: `use defprof`, and link with -ldefprof-runtime. Trailing blanks are ignored.
module defprof
  use, intrinsic :: iso_fortran_env, only: int32, int64
  implicit none
  private :: int32, int64

  interface
    subroutine defprof_region_begin(name)
      character(*), intent(in) :: name
    end subroutine
    subroutine defprof_region_end(name)
      character(*), intent(in) :: name
    end subroutine
    subroutine defprof_mark(name)
      character(*), intent(in) :: name
    end subroutine
    subroutine defprof_pause()
    end subroutine
    subroutine defprof_resume()
    end subroutine
  end interface

  ! Sets an attribute of the thread's innermost region.
  interface defprof_attribute
    subroutine defprof_attribute_integer(key, value)
      import :: int32
      character(*), intent(in) :: key
      integer(int32), intent(in) :: value
    end subroutine
    subroutine defprof_attribute_long(key, value)
      import :: int64
      character(*), intent(in) :: key
      integer(int64), intent(in) :: value
    end subroutine
    subroutine defprof_attribute_text(key, value)
      character(*), intent(in) :: key, value
    end subroutine
  end interface
end module
