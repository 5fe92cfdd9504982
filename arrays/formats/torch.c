/* The zip archives of torch.save: a pickle, whose tensors are views of the storages beside it. */

#include "arrays/formats/formats.h"
#include "arrays/formats/torch_tensor.h"
#include "arrays/support/list.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_PICKLE_SIZE 100000000
#define MAX_NESTING 64

/* Values may be shared, so a small pickle can stand for a vast tree. The walk may spend this much
 * for each of its bytes, where a value costs VALUE_COST and a byte of text 1. */
#define BUDGET_PER_BYTE 512
#define MAX_BUDGET (1 << 30)
#define VALUE_COST 64

enum meaning {
    FORBIDDEN,
    WORD,      /* A dtype, or another name that stands for itself. */
    CONTAINER, /* Called with its contents, or with what describes it. */
    ORDERED_DICT,
    BYTES,
    TENSOR,
    TENSOR_WITH_DTYPE,
    PARAMETER,
    TENSOR_WITH_ATTRIBUTES,
    NOT_AN_ARRAY,
};

/* What PyTorch's weights_only allows. Names are separated by spaces. */
static const struct {
    const char *module, *names;
    enum meaning meaning;
} globals[] = {
    {"torch._utils", "_rebuild_tensor_v2 _rebuild_tensor", TENSOR},
    {"torch._utils", "_rebuild_tensor_v3", TENSOR_WITH_DTYPE},
    {"torch._utils",
     "_rebuild_parameter _rebuild_parameter_with_state _rebuild_device_tensor_from_cpu_tensor",
     PARAMETER},
    {"torch._tensor", "_rebuild_from_type_v2", TENSOR_WITH_ATTRIBUTES},
    {"torch._utils",
     "_rebuild_qtensor _rebuild_sparse_tensor _rebuild_nested_tensor _rebuild_wrapper_subclass "
     "_rebuild_meta_tensor_no_storage _rebuild_device_tensor_from_numpy",
     NOT_AN_ARRAY},
    {"collections", "OrderedDict", ORDERED_DICT},
    {"collections", "Counter", CONTAINER},
    {"builtins", "set complex bytes bytearray", CONTAINER},
    {"__builtin__", "set complex bytes bytearray", CONTAINER},
    {"_codecs", "encode", BYTES},
    {"torch", "Size device", CONTAINER},
    {"torch.serialization", "_get_layout", CONTAINER},
    {"torch.nn.parameter", "Parameter", WORD},
    {"torch.storage", "UntypedStorage TypedStorage", WORD},
    {"torch",
     "Tensor complex32 float4_e2m1fn_x2 bits8 bits16 bits1x8 bits2x4 bits4x2 qint8 qint32 quint8 "
     "quint4x2 quint2x4 QInt8Storage QInt32Storage QUInt8Storage QUInt4x2Storage QUInt2x4Storage "
     "per_tensor_affine per_tensor_symmetric per_channel_affine per_channel_symmetric "
     "per_channel_affine_float_qparams",
     WORD},
};

static enum meaning meaning_of(const struct pickled *global)
{
    for (size_t i = 0; i < sizeof globals / sizeof *globals; i++)
        if (text_is(global->module, globals[i].module) &&
            text_is_among(global->name, globals[i].names))
            return globals[i].meaning;
    return text_is(global->module, "torch") && torch_dtype(global) ? WORD : FORBIDDEN;
}

static int check_global(const struct pickled *global)
{
    if (meaning_of(global) != FORBIDDEN)
        return 0;
    return FAIL(ENOTSUP,
                "it holds a pickled %.*s.%.*s, which PyTorch's weights_only rules do not allow: "
                "save a state_dict, with tensors and plain data alone",
                QUOTED(global->module), QUOTED(global->name));
}

static const struct text no_key = {"", 0};

static int spend(struct torch_file *file, uint64_t cost)
{
    if (cost > file->budget)
        return FAIL(EFBIG, "the pickle repeats its parts too often");
    file->budget -= cost;
    return 0;
}

/* Where the walk is. The root has no name of its own. */
struct place {
    const char *name;
    bool is_root;
    unsigned depth;
};

static int about(struct place place, int status)
{
    if (status)
        error_prefix("'%.200s'", place.name);
    return status;
}

static int walk(struct torch_file *file, struct place place, const struct pickled *value);

static int walk_items(struct torch_file *file, struct place place, const struct pickled *value)
{
    const bool keyed = value->kind != PICKLED_LIST;
    int status = 0;
    for (size_t i = keyed; i < value->count && !status; i += 1 + keyed) {
        const struct pickled number = {.kind = PICKLED_INTEGER, .integer = (int64_t)i};
        char *key, *name;
        if ((status = pickled_print(keyed ? value->items[i - 1] : &number, &key)))
            return status;
        if (!key)
            return about(place, FAIL(ENOTSUP, "it has a key that is no text and no number"));
        const int length = asprintf(&name, "%s%s%s", place.is_root ? "" : place.name,
                                    place.is_root ? "" : ".", key);
        free(key);
        if (length < 0)
            return FAIL_MEMORY();
        status = walk(file, (struct place){name, false, place.depth}, value->items[i]);
        free(name);
    }
    return status;
}

/* A tensor's attributes are a dict, or a pair of them where its class has slots. */
static int walk_attributes(struct torch_file *file, struct place place,
                           const struct pickled *arguments)
{
    const struct pickled *pair = pickled_item(arguments, 3, PICKLED_LIST);
    place.is_root = false;
    int status = walk_items(file, place, pickled_item(arguments, 3, PICKLED_DICT));
    for (size_t i = 0; i < 2 && !status; i++)
        status = walk_items(file, place, pickled_item(pair, i, PICKLED_DICT));
    return status;
}

static int walk_call(struct torch_file *file, struct place place, const struct pickled *call)
{
    const enum meaning meaning = meaning_of(call->callee);
    const struct pickled *arguments = call->arguments;
    const bool changed = call->has_state || call->count;
    if (meaning == ORDERED_DICT && !arguments->count)
        return walk_items(file, place, call);
    if ((meaning == TENSOR || meaning == TENSOR_WITH_DTYPE) && !changed)
        return about(place, torch_add_tensor(file, place.name, arguments, meaning != TENSOR));
    if ((meaning == CONTAINER || meaning == BYTES) && !changed) {
        const bool first = arguments->count == 1 || (meaning == BYTES && arguments->count);
        return walk(file, place, first ? arguments->items[0] : arguments);
    }

    const struct pickled unwrapped = {.kind = PICKLED_CALL,
                                      .callee = pickled_item(arguments, 0, PICKLED_GLOBAL),
                                      .arguments = pickled_item(arguments, 2, PICKLED_LIST)};
    const struct pickled *tensor = NULL;
    if (meaning == PARAMETER && pickled_item(arguments, 0, PICKLED_CALL)->kind)
        tensor = arguments->items[0];
    else if (meaning == TENSOR_WITH_ATTRIBUTES && unwrapped.callee->kind)
        tensor = &unwrapped;
    if (tensor && !changed) {
        const int status = walk(file, place, tensor);
        return status ? status : walk_attributes(file, place, arguments);
    }
    if (meaning == NOT_AN_ARRAY)
        return about(place, FAIL(ENOTSUP,
                                 "it is made by %.*s, and only dense tensors of plain numbers are "
                                 "read: use torch.load",
                                 QUOTED(call->callee->name)));
    return about(
        place, FAIL(EBADMSG, "it uses %.*s as torch.save never does", QUOTED(call->callee->name)));
}

static int walk(struct torch_file *file, struct place place, const struct pickled *value)
{
    if (++place.depth > MAX_NESTING)
        return about(place,
                     FAIL(EFBIG, "it holds itself, or nests more than %d deep", MAX_NESTING));
    uint64_t cost = VALUE_COST * (1 + value->count) + strlen(place.name);
    for (size_t i = 0; i <= value->count; i++) {
        const struct pickled *each = i ? value->items[i - 1] : value;
        cost += each->kind == PICKLED_TEXT ? each->text.length : 0;
    }
    char *text;
    int status = spend(file, cost);
    if (status || (status = pickled_print(value, &text)))
        return status;
    if (text) {
        status = source_add_pair(file->source, place.name, text);
        free(text);
        return status;
    }
    if (value->kind == PICKLED_PERSISTENT)
        return about(place, torch_add_storage(file, place.name, value));
    return (value->kind == PICKLED_CALL ? walk_call : walk_items)(file, place, value);
}

static int check_kind(const struct torch_file *file)
{
    struct member member;
    if (torch_find_member(file, "constants.pkl", no_key, &member) != -ENOENT)
        return FAIL(ENOTSUP, "a TorchScript program: save its state_dict with torch.save");
    char order[sizeof "little"] = "";
    int status = torch_find_member(file, "byteorder", no_key, &member);
    if (!status)
        status = member_read(&member, order, lesser(member.encoding.size, sizeof order - 1));
    if (!status && strcmp(order, "little") != 0)
        return FAIL(ENOTSUP, "its byte order is not little-endian");
    return status == -ENOENT ? 0 : status;
}

static int read_pickle(struct torch_file *file, const struct member *member)
{
    const uint64_t size = member->encoding.size;
    if (size > MAX_PICKLE_SIZE)
        return FAIL(EFBIG, "oversized: the pickle has %" PRIu64 " bytes, and the limit is %d", size,
                    MAX_PICKLE_SIZE);
    char *bytes = malloc(size + 1), name[NAME_MAX + 1];
    struct pickle pickle = {0};
    int status = bytes ? member_read(member, bytes, size) : FAIL_MEMORY();
    if (!status && member->encoding.kind)
        status = error_in("its pickle", member_check(member));
    file->budget = lesser(BUDGET_PER_BYTE * size, MAX_BUDGET);
    if (!status && !(status = pickle_read((struct text){bytes, size}, check_global, &pickle)))
        status =
            walk(file, (struct place){format_lone_name(file->source, name), true, 0}, pickle.root);
    pickle_free(&pickle);
    free(bytes);
    return status;
}

int torch_read(struct archive *archive, struct sluice_source *source)
{
    const char *first = archive->count ? archive_name(archive, 0) : "";
    struct torch_file file = {archive, {first, strcspn(first, "/") + 1}, source, NULL, 0};
    struct member member;
    int status =
        strchr(first, '/') ? torch_find_member(&file, "data.pkl", no_key, &member) : -ENOENT;
    if (status == -ENOENT)
        return NOT_THIS_FORMAT;
    if (status || (status = check_kind(&file)))
        return status;
    file.names = json_object();
    status = file.names ? read_pickle(&file, &member) : FAIL_MEMORY();
    json_decref(file.names);
    /* As safetensors marks PyTorch's files, which transformers asks of a converted one. */
    return status ? status : source_add_pair(source, "format", "pt");
}
