! The body of each specific sluice_part.
character(*), intent(in) :: name
type(sluice_block), intent(in), optional :: block

call fill(part%name, name)
part%dtype = dtype
if (associated(array)) call c_locate(part, array)
if (present(block)) part%block = block
