sluice_program(transform SOURCES main.cpp KERNELS rot13.hip)
