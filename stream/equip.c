#include "stream/equip.h"

#include "runtime/driver/driver.h"
#include "runtime/driver/error.h"
#include "runtime/topology/placement.h"
#include "stream/lane_table.h"

static int add_slot(struct lane *lane, struct staging_buffer *buffer)
{
    struct staging *staging = lane->table->driver->staging;
    uint64_t address;
    const hipError_t error = staging_pin(staging, buffer, lane->key.device, &address);
    if (error) {
        staging_give_back(staging, &lane->share, buffer);
        return fail_hip(error, "Staging could not be pinned");
    }
    pthread_mutex_lock(&lane->lock);
    if (!lane->slot_count)
        lane->slot_size = min_size(buffer->size, lane->key.slot_size);
    struct slot *slot = &lane->slots[lane->slot_count++];
    *slot = (struct slot){.buffer = buffer, .address = address};
    STAILQ_INIT(&slot->for_copy);
    STAILQ_INSERT_TAIL(&lane->free, slot, link);
    pthread_mutex_unlock(&lane->lock);
    return 0;
}

/* Only the first is assured, and it settles the size of the others. */
static int add_slots(struct lane *lane, size_t wanted)
{
    struct staging *staging = lane->table->driver->staging;
    lane->share.home = placement_of_device(lane->table->driver->placement, lane->key.device);
    int status = 0;
    while (!status && lane->slot_count < wanted) {
        const size_t size = lane->slot_count ? lane->slot_size : lane->key.slot_size;
        struct staging_buffer *buffer = staging_take(staging, &lane->share, size, true);
        if (!buffer)
            return lane->slot_count ? 0 : fail(ENOMEM, "There is no memory for staging");
        if (lane->slot_count && buffer->size < size) {
            staging_give_back(staging, &lane->share, buffer);
            break;
        }
        status = add_slot(lane, buffer);
    }
    return status;
}

static int equip_for_copies(struct lane *lane, struct op *op, size_t bytes)
{
    struct pinned_list list = lane->list;
    const hipError_t error = pinned_list_create(&list);
    pthread_mutex_lock(&lane->lock);
    lane->list = list;
    const size_t queued = op->read_ahead || op->primes_cache ? lane->op_count + 1 : 0;
    pthread_mutex_unlock(&lane->lock);
    int status =
        error ? fail_hip(error, "The stream's copy list could not be pinned") : add_slots(lane, 1);
    if (status)
        return status;

    const size_t fills = op_count_fills(op, lane->slot_size);
    if (fills >= TICKETS_MAX)
        return fail(hipFileInvalidValue, "The operation would take %zu steps, which is too many",
                    fills);
    status = add_slots(lane, min_size(fills + queued * fills, transfer_parallelism()));

    /* Larger steps cost fewer callbacks, but most slots should be with the drive at any time. */
    const size_t group = fills <= 2 && fills <= lane->slot_count ? fills : lane->slot_count / 4;
    /* A guess may fill one slot fewer than was counted, and has to fill a step's. See slots_fill.
     */
    const size_t most =
        op->read_ahead && op_is_late(op) ? min_size(fills - 1, OP_GROUP_MAX) : OP_GROUP_MAX;
    op->group = (uint8_t)max_size(1, min_size(group, most));
    op->window = op->count == 1 ? (uint8_t)chunk_window(min_size(fills, lane->slot_count)) : 0;
    op->copy_steps = (unsigned)((fills + op->group - 1) / op->group);
    op->step_bytes = (uint32_t)min_size(bytes, op->group * lane->slot_size);
    return status;
}

static int equip_with_gate(struct lane *lane, struct op *op)
{
    struct gate gate;
    const hipError_t error = device_gate_create(&gate);
    if (error && error != hipErrorNotSupported)
        return fail_hip(error, "The stream's gate could not be made");
    if (error) {
        op->blocking = true;
        lane->table->gates_refused = true;
    }
    pthread_mutex_lock(&lane->lock);
    lane->gate = gate;
    pthread_mutex_unlock(&lane->lock);
    return 0;
}

int lane_equip(struct lane *lane, struct op *op, const struct op_needs *needs)
{
    int status = op->blocking || lane->gate.word ? 0 : equip_with_gate(lane, op);
    if (!status && needs->bytes)
        status = equip_for_copies(lane, op, needs->bytes);
    /* A last callback also marks the end of a graph's launch, and of the last copy in a trace. */
    op->steps =
        op->copy_steps + (needs->writes || lane->key.capture || !op->copy_steps || trace_begin());
    return status;
}
