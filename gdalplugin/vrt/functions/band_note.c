#include "gdalplugin/vrt/functions/band_note.h"

#include <pthread.h>
#include <stdlib.h>

#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/io/reopening.h"
#include "gdalplugin/ops/pixelfunc/text/typed.h"
#include "gdalplugin/vrt/functions/names.h"

enum { BUCKETS = 509 };

typedef struct NoteEntry {
    struct NoteEntry *next;
    GDALRasterBandH band;
    bool edited;
    char *directory; /* the working directory, until the file names are pinned to it */
    BandNote note;
} NoteEntry;

static NoteEntry *_Atomic buckets[BUCKETS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t serials;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void watch_for_fork(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static bool is_derived(GDALRasterBandH band)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_fork);
    return object_is(band, "VRTDerivedRasterBand");
}

static NoteEntry *_Atomic *bucket_of(GDALRasterBandH band)
{
    return &buckets[(uintptr_t)band % BUCKETS];
}

static NoteEntry *find(GDALRasterBandH band)
{
    if (!*bucket_of(band))
        return NULL;
    take_lock();
    NoteEntry *entry = *bucket_of(band);
    while (entry && entry->band != band)
        entry = entry->next;
    drop_lock();
    return entry;
}

static NoteEntry *find_or_add(GDALRasterBandH band)
{
    NoteEntry *entry = find(band);
    if (entry)
        return entry;
    entry = calloc(1, sizeof *entry);
    if (entry) {
        take_lock();
        *entry = (NoteEntry){.next = *bucket_of(band), .band = band, .edited = true};
        *bucket_of(band) = entry;
        drop_lock();
    }
    return entry;
}

static bool is_named(const CPLXMLNode *node, const char *name)
{
    return text_is(node->pszValue, strlen(node->pszValue), name);
}

const CPLXMLNode *next_source(const CPLXMLNode *band, const CPLXMLNode *previous)
{
    const size_t ending = strlen("Source");
    for (const CPLXMLNode *node = previous ? previous->psNext : band->psChild; node;
         node = node->psNext) {
        const size_t length = strlen(node->pszValue);
        if (node->eType == CXT_Element && length > ending &&
            text_is(node->pszValue + length - ending, ending, "Source"))
            return node;
    }
    return NULL;
}

int count_sources(const CPLXMLNode *band)
{
    int count = 0;
    for (const CPLXMLNode *node = next_source(band, NULL); node; node = next_source(band, node))
        count++;
    return count;
}

static BandKind kind_of(GDALRasterBandH band, const CPLXMLNode *xml)
{
    if (is_derived(band)) {
        const char *name = gdal.CPLGetXMLValue(xml, "PixelFunctionType", "");
        const char *language = gdal.CPLGetXMLValue(xml, "PixelFunctionLanguage", "C");
        if (!text_is(language, strlen(language), "C"))
            return BAND_OTHER;
        return own_function_named(name)          ? BAND_OWN
               : strcmp(name, "expression") == 0 ? BAND_EXPRESSION
                                                 : BAND_OTHER;
    }
    const CPLXMLNode *source = next_source(xml, NULL);
    if (!source || next_source(xml, source))
        return BAND_OTHER;
    return is_named(source, "KernelFilteredSource")                               ? BAND_KERNEL
           : call_is_active(CALL_SOURCE_OPEN) && is_named(source, "SimpleSource") ? BAND_SELECTION
                                                                                  : BAND_OTHER;
}

static void drop_cache(BandNote *note)
{
    void *cache = note->cache;
    note->cache = NULL;
    note->serial = ++serials;
    if (cache)
        note->free_cache(cache);
}

static void describe(NoteEntry *entry, BandKind kind, const CPLXMLNode *xml)
{
    BandNote *note = &entry->note;
    drop_cache(note);
    if (note->xml)
        gdal.CPLDestroyXMLNode(note->xml);
    entry->edited = false;
    note->kind = kind;
    note->xml = NULL;
    free(entry->directory);
    entry->directory = NULL;
    if (kind == BAND_OTHER)
        return;
    entry->directory = absolute_folder(NULL);
    CPLXMLNode alone = *xml;
    alone.psNext = NULL;
    note->xml = gdal.CPLCloneXMLTree(&alone);
    note->function = own_function_named(gdal.CPLGetXMLValue(xml, "PixelFunctionType", ""));
}

/* GDAL's description will do for our functions. It is too rough to promise stock's pixels, and
 * the sources of an edited band may be datasets with changes that no file has yet. */
static void describe_edited(NoteEntry *entry)
{
    bool warned = true;
    size_t memory = 0;
    CPLXMLNode *xml =
        is_derived(entry->band) ? stock_serialize_band(entry->band, "", &warned, &memory) : NULL;
    describe(entry, xml && kind_of(entry->band, xml) == BAND_OWN ? BAND_OWN : BAND_OTHER, xml);
    if (xml)
        gdal.CPLDestroyXMLNode(xml);
}

static void pin_names(NoteEntry *entry)
{
    if (entry->directory)
        pin_file_names(&entry->note, entry->directory);
    free(entry->directory);
    entry->directory = NULL;
}

static uint64_t identify_files(const BandNote *note)
{
    uint64_t files = 0;
    for (const CPLXMLNode *source = NULL; (source = next_source(note->xml, source));)
        files = files * 131 + file_identity(gdal.CPLGetXMLValue(source, "SourceFilename", ""));
    return files;
}

bool band_note_files_changed(const BandNote *note)
{
    return identify_files(note) != note->files;
}

BandNote *band_note(GDALRasterBandH band)
{
    NoteEntry *entry = is_derived(band) ? find_or_add(band) : find(band);
    if (entry && entry->edited)
        describe_edited(entry);
    if (!entry || entry->note.kind == BAND_OTHER)
        return NULL;
    if (!entry->note.folder)
        entry->note.folder = absolute_folder(NULL);
    if (!entry->note.folder)
        return NULL;
    pin_names(entry);
    return &entry->note;
}

void band_note_parsed(GDALRasterBandH band, const CPLXMLNode *xml, const char *folder)
{
    const BandKind kind = kind_of(band, xml);
    NoteEntry *entry = kind != BAND_OTHER || is_derived(band) ? find_or_add(band) : NULL;
    if (!entry)
        return;
    describe(entry, kind, xml);
    free(entry->note.folder);
    entry->note.folder = absolute_folder(folder);
    if ((kind == BAND_EXPRESSION || kind == BAND_KERNEL) && entry->note.folder) {
        pin_names(entry);
        entry->note.files = identify_files(&entry->note);
    }
}

void band_note_edited(GDALRasterBandH band)
{
    NoteEntry *entry = find(band);
    /* Adding thousands of sources to another function's band must not cost a description each. */
    if (entry && entry->note.kind != BAND_OTHER)
        entry->edited = true;
}

void band_note_flushed(GDALRasterBandH band)
{
    NoteEntry *entry = find(band);
    if (entry)
        drop_cache(&entry->note);
}

void band_note_deleted(GDALRasterBandH band)
{
    NoteEntry *entry = find(band);
    if (!entry)
        return;
    take_lock();
    NoteEntry *before = *bucket_of(band);
    while (before && before->next != entry)
        before = before->next;
    if (before)
        before->next = entry->next;
    else
        *bucket_of(band) = entry->next;
    drop_lock();
    describe(entry, BAND_OTHER, NULL);
    free(entry->note.folder);
    free(entry);
}
