/* Linked to the real libamdhip64, so its references carry that library's symbol versions. */

#include <stdio.h>
#include <string.h>

#include <hip/hip_runtime_api.h>

int main(void)
{
    char name[16] = "";
    char text[4] = "";
    void *device;
    if (hipDeviceGetName(name, sizeof name, 0) || hipMallocAsync(&device, sizeof text, NULL) ||
        hipMemsetAsync(device, 'x', 3, NULL) || hipMemcpy(text, device, 3, hipMemcpyDeviceToHost) ||
        hipFree(device)) {
        fprintf(stderr, "%s\n", hipGetErrorName(hipGetLastError()));
        return 1;
    }
    printf("%s copied %s\n", name, text);
    return strcmp(name, "hipcpu") != 0 || strcmp(text, "xxx") != 0;
}
