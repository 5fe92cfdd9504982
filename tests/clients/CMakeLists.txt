sluice_suite(clients SOURCES clients.c VARIANTS threads direct LABELS io)
