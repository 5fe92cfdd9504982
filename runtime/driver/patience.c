#include "runtime/driver/patience.h"

#include "runtime/driver/driver.h"
#include "runtime/settings/settings.h"

static _Thread_local uint64_t renewed;

void patience_renew(void)
{
    renewed = now_ns();
}

uint64_t patience_deadline(bool for_writes)
{
    const uint64_t wait = setting(SETTING_EXIT_WAIT_MS) * NS_PER_MS;
    return renewed + (for_writes ? wait : min_size(wait, DRIVER_GRACE_NS));
}
