BUILD_PACKAGES += libarchive-dev
MODULES += libarchive
