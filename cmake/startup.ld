/* Each start calls the function that registers each module. Side by side, they do not bring every module into memory. */
SECTIONS {
  .text.registration : { *(.text._ZN5brine*add_*ERNS_8RegistryE) }
} INSERT BEFORE .text;
