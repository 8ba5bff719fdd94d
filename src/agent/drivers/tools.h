/* The host's programs that give a sandbox a private network or a disk. A host may lack any of them,
 * and then offers less. A shim has no PATH, so they are found here, once. */
#pragma once

/* Each is a path, or NULL. */
struct tools {
    char *pasta, *nft;
    char *mke2fs, *fuse2fs, *fuse_overlayfs;
};

void tools_find(struct tools *tools);
void tools_clear(struct tools *tools);
