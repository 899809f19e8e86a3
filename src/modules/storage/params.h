// The keywords that the states for disks hand on to their execution functions.
#pragma once

#include "func/params.h"

namespace brine::storage {

inline constexpr Param kTuningParams[] = {
    {"read-ahead=None", "How many sectors to read ahead."},
    {"filesystem-read-ahead=None", "The same for the file system."},
    {"read-only=None", "Whether to forbid writing."},
    {"read-write=None", "Whether to allow writing."},
};

inline constexpr Param kFormatParams[] = {
    {"inode_size=None", "For xfs, the size of an inode. For ext, the bytes of disk per inode."},
    {"lazy_itable_init=None", "For ext: 1 leaves the inode tables to be filled in after mounting."},
    {"fat=None", "For FAT: 12, 16 or 32."},
};

// Each is an option of pvcreate, vgcreate or lvcreate. Those that default to False take no value.
inline constexpr Param kPhysicalVolumeOptions[] = {
    {"metadatasize=None", "The size of each metadata area."},
    {"dataalignment=None", "Start the data at a multiple of this."},
    {"dataalignmentoffset=None", "Shift the start of the data by this."},
    {"pvmetadatacopies=None", "The number of metadata areas."},
    {"metadatacopies=None", "The same as `pvmetadatacopies`."},
    {"metadataignore=None", "Whether its metadata areas are left unused."},
    {"restorefile=None", "A backup of the metadata, whose layout to follow."},
    {"norestorefile=False", "Do without such a backup."},
    {"labelsector=None", "The sector for the label."},
    {"setphysicalvolumesize=None", "The size to assume for the device."},
};

inline constexpr Param kVolumeGroupOptions[] = {
    {"addtag=None", "A tag for the group."},
    {"alloc=None", "The allocation policy."},
    {"autobackup=None", "Whether to back the metadata up after a change."},
    {"clustered=None", "Whether a cluster shares it."},
    {"maxlogicalvolumes=None", "The most logical volumes that it may hold."},
    {"maxphysicalvolumes=None", "The most physical volumes that it may hold."},
    {"metadatatype=None", "The format of the metadata."},
    {"vgmetadatacopies=None", "The number of copies of the metadata."},
    {"metadatacopies=None", "The same as `vgmetadatacopies`."},
    {"physicalextentsize=None", "The size of an extent."},
    {"zero=None", "Whether to wipe the start of each device."},
};

inline constexpr Param kLogicalVolumeOptions[] = {
    {"activate=None", "Whether to activate it."},
    {"chunksize=None", "The chunk size of a snapshot or pool."},
    {"contiguous=None", "Whether its extents must be adjacent."},
    {"discards=None", "What a thin pool does with discards."},
    {"stripes=None", "The number of stripes."},
    {"stripesize=None", "The size of a stripe."},
    {"minor=None", "Its minor device number."},
    {"persistent=None", "Whether that number lasts."},
    {"mirrors=None", "The number of further copies."},
    {"monitor=None", "Whether dmeventd watches it."},
    {"permission=None", "r or rw."},
    {"poolmetadatasize=None", "The size of a pool's metadata."},
    {"readahead=None", "How many sectors to read ahead."},
    {"regionsize=None", "The size of a mirror's regions."},
    {"type=None", "The type of segment, such as raid1."},
    {"virtualsize=None", "The size that a thin or sparse volume appears to have."},
    {"zero=None", "Whether to wipe its start."},
    {"nosync=False", "Skip the first synchronization of a mirror."},
    {"noudevsync=False", "Do not wait for udev."},
    {"ignoremonitoring=False", "Do not contact dmeventd."},
    {"thin=False", "Make a thin volume or pool."},
};

inline constexpr Param kVolumeSize{"size=None", "Its size, such as 10G. A bare number is in MiB."};
inline constexpr Param kVolumeExtents{"extents=None", "Its size in extents, or a share such as 100%FREE."};
inline constexpr Param kThinVolume{"thinvolume=False", "Make a thin volume. `vgname` is then GROUP/POOL."};
inline constexpr Param kThinPool{"thinpool=False", "Make a thin pool."};
inline constexpr Param kResizeFilesystem{"resizefs=False", "Resize the file system in it too."};

}  // namespace brine::storage
