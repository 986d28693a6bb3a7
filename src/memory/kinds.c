/* Chooses a memory kind. */
#include "memory/memory.h"

#include <stdlib.h>
#include <strings.h>

static const struct {
    const char *name;
    const umi_kind *kind;
} kinds[] = {
    [UM_MEMORY_DEFAULT] = {"default", NULL},
#if UMNEST_MANAGED
    [UM_MEMORY_MANAGED] = {"managed", &umi_managed},
#else
    [UM_MEMORY_MANAGED] = {"managed", NULL},
#endif
#if UMNEST_CUDA
    [UM_MEMORY_MIRRORED] = {"mirrored", &umi_mirrored},
    [UM_MEMORY_PINNED] = {"pinned", &umi_pinned},
#else
    [UM_MEMORY_MIRRORED] = {"mirrored", NULL}, [UM_MEMORY_PINNED] = {"pinned", NULL},
#endif
    [UM_MEMORY_HOST] = {"host", &umi_host},
};

static um_status check_known(um_memory memory) {
    if ((unsigned)memory > UM_MEMORY_HOST)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%d is not a um_memory", (int)memory);
    return UM_OK;
}

const char *um_memory_name(um_memory memory) {
    return kinds[(unsigned)memory > UM_MEMORY_HOST ? UM_MEMORY_DEFAULT : memory].name;
}

um_status umi_memory_requested(um_memory option, um_memory *memory) {
    *memory = option;
    const char *name = getenv("UMNEST_MEMORY");
    if (option != UM_MEMORY_DEFAULT || !name || !*name)
        return check_known(option);
    for (*memory = UM_MEMORY_DEFAULT; *memory <= UM_MEMORY_HOST; ++*memory)
        if (strcasecmp(name, kinds[*memory].name) == 0)
            return UM_OK;
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "UMNEST_MEMORY is \"%.40s\"; set it to managed, mirrored, pinned or host",
                    name);
}

static const char *obstacle(um_memory memory, const char *why_no_gpu,
                            const umi_gpu_abilities *gpu) {
    if (memory == UM_MEMORY_HOST)
        return NULL;
    if (why_no_gpu)
        return why_no_gpu;
    if (!kinds[memory].kind)
        return "this build has UMNEST_MANAGED=OFF";
    return kinds[memory].kind->obstacle(gpu);
}

static um_status examine(int device, const char **why_no_gpu, umi_gpu_abilities *gpu) {
    int count = 0;
    UMI_TRY(umi_gpu_count(&count, why_no_gpu));
    if (count == 0)
        return UM_OK;
    if (device < 0 || device >= count)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "there is no CUDA device %d; use 0 to %d", device,
                        count - 1);
    *why_no_gpu = NULL;
    return umi_gpu_get_abilities(device, gpu);
}

um_status umi_kind_for(um_memory memory, int device, const umi_kind **kind,
                       umi_gpu_abilities *gpu) {
    UMI_TRY(check_known(memory));
    *gpu = (umi_gpu_abilities){0};
    const char *why_no_gpu = NULL;
    if (memory != UM_MEMORY_HOST)
        UMI_TRY(examine(device, &why_no_gpu, gpu));
    if (memory == UM_MEMORY_DEFAULT)
        for (memory = UM_MEMORY_MANAGED; obstacle(memory, why_no_gpu, gpu);)
            memory++;
    const char *why = obstacle(memory, why_no_gpu, gpu);
    if (why)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE, "%s memory is unavailable: %s; ask for another kind",
                        kinds[memory].name, why);
    *kind = kinds[memory].kind;
    return UM_OK;
}

um_status um_memory_available(um_memory memory, int device) {
    const umi_kind *kind = NULL;
    umi_gpu_abilities gpu;
    return umi_kind_for(memory, device, &kind, &gpu);
}
