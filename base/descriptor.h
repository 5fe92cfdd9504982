/* The descriptors that the library opened for itself, which a forked child closes. */

#pragma once

/* Returns `fd`, and passes a negative one through. */
int descriptor_adopt(int fd);
/* For a descriptor that other code is about to close. */
void descriptor_forget(int fd);
/* Ignores a negative one. */
void descriptor_close(int fd);
