#include "labels.h"

#include "parser/codes.h"
#include "text_file.h"

#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BOX_FIELDS = 5, MOST_FIELDS = 16, MOST_NUMBER_BYTES = 127 };

/* Past this a value is no fraction that has overshot. */
static const double LARGEST_FRACTION = 1.5;

typedef struct field {
    const char *start;
    int size;
    bool is_number, has_decimal_comma;
    double value;
} field;

typedef struct label_line {
    dc_place place;
    field fields[MOST_FIELDS];
    int count;   /* of all fields, kept or not */
    int numbers; /* how many of them are numbers */
    bool commas_separate, has_decimal_comma, has_other_separator;
} label_line;

typedef struct label_reader {
    dc_findings *findings;
    int classes;
    locale_t plain; /* the program that we are linked into may have set another */
    dc_labels *labels;
    int capacity;
} label_reader;

static field read_field(const label_reader *reader, const char *start, size_t size) {
    field read = {.start = start, .size = (int)size};
    if (size > MOST_NUMBER_BYTES) return read;
    char text[MOST_NUMBER_BYTES + 1];
    *(char *)mempcpy(text, start, size) = '\0';
    char *comma = strchr(text, ',');
    if (comma) *comma = '.';
    char *end;
    read.value = strtod_l(text, &end, reader->plain);
    read.is_number = end == text + size;
    read.has_decimal_comma = comma && read.is_number;
    return read;
}

/* Commas separate the fields of "0,0.5,0.5,0.2,0.2" and "0, 0.5, ...", but not of "0 0,5 0,5 0,2 0,2". */
static bool commas_separate(const char *text) {
    return strchr(text, '.') || strstr(text, ", ") || !strpbrk(text + dc_leading_space(text), " \t;");
}

/* Takes up to `most` fields from `at`, and returns where they end. */
static const char *split(const label_reader *reader, const char *at, int most, label_line *line) {
    const char *separators = line->commas_separate ? ",;\"[]()" : ";\"[]()";
    while (*at && line->count < most) {
        size_t space = dc_leading_space(at);
        if (space || strchr(separators, *at)) {
            line->has_other_separator |= !space || memchr(at, '\xA0', space);
            at += space ? space : 1;
            continue;
        }
        const char *start = at;
        while (*at && !strchr(separators, *at) && !dc_leading_space(at)) at++;
        field read = read_field(reader, start, (size_t)(at - start));
        if (line->count < MOST_FIELDS) line->fields[line->count] = read;
        line->count++;
        line->numbers += read.is_number;
        line->has_decimal_comma |= read.has_decimal_comma;
    }
    return at;
}

static dc_place place_of(const label_line *line, int first_field, int last_field) {
    dc_place place = line->place;
    const field *last = &line->fields[last_field];
    place.part = line->fields[first_field].start;
    place.part_size = (size_t)(last->start + last->size - place.part);
    return place;
}

/* "dog 0.5 0.5 0.2 0.2", or "traffic light 0.5 0.5 0.2 0.2" */
static bool starts_with_name(const label_line *line) {
    if (line->count < BOX_FIELDS || line->count > MOST_FIELDS || line->fields[0].is_number) return false;
    for (int i = line->count - 4; i < line->count; i++)
        if (!line->fields[i].is_number) return false;
    return line->numbers == 4;
}

static void report_text(const label_reader *reader, const label_line *line, bool is_last) {
    if (starts_with_name(line))
        dc_findings_add(reader->findings, DC_CODE_LABEL_CLASS, place_of(line, 0, line->count - BOX_FIELDS),
                        "the class is given by name, and Darknet stops reading the file there; write its number, "
                        "counting the lines of the names file from 0");
    else if (is_last && reader->labels->count && !line->fields[0].is_number)
        dc_findings_add(reader->findings, DC_CODE_LABEL_SYNTAX | DC_HARMLESS, line->place,
                        "this last line is not a box, and Darknet ignores it; remove it");
    else
        dc_findings_add(reader->findings, DC_CODE_LABEL_SYNTAX, line->place,
                        "this is not a box, and Darknet stops reading the file there; each line is 'class x y width "
                        "height', in numbers, with no header or comment");
}

/* Whether the first five fields are the box. */
static bool check_field_count(const label_reader *reader, const label_line *line) {
    if (line->count == BOX_FIELDS) return true;
    if (line->count < BOX_FIELDS) {
        dc_findings_add(reader->findings, DC_CODE_LABEL_SYNTAX, line->place,
                        "the line has %d number%s, so Darknet takes the rest from the next line, or drops the box; "
                        "write five: class x y width height",
                        line->count, line->count == 1 ? "" : "s");
        return false;
    }
    if (line->numbers == line->count && line->count % 2) {
        dc_findings_add(reader->findings, DC_CODE_LABEL_SYNTAX, line->place,
                        "the line has %d numbers, as a polygon or a rotated box does, and Darknet cuts them into "
                        "fives; export bounding boxes: class x y width height",
                        line->count);
        return false;
    }
    dc_findings_add(reader->findings, DC_CODE_LABEL_SYNTAX, line->place,
                    "the line has %d columns, and Darknet stops at the sixth or takes it for the next box's class; "
                    "keep five: class "
                    "x y width height",
                    line->count);
    return line->count == BOX_FIELDS + 1 || line->numbers < line->count;
}

static bool is_written_whole(const field *number) {
    return strspn(number->start, "+-0123456789") >= (size_t)number->size;
}

/* Reports what Darknet's fscanf("%d %f %f %f %f") trips over in a line whose numbers are plain to us. */
static void check_spelling(const label_reader *reader, const label_line *line) {
    const field *id = &line->fields[0];
    if (is_written_whole(id) && !line->has_decimal_comma && !line->has_other_separator) return;
    char fix[BOX_FIELDS * (MOST_NUMBER_BYTES + 1)];
    char *end = fix + sprintf(fix, "%d", (int)id->value);
    for (const field *next = id + 1; next < id + BOX_FIELDS; next++)
        end += sprintf(end, " %.*s", next->size, next->start);
    for (char *comma = strchr(fix, ','); comma; comma = strchr(comma, ',')) *comma = '.';
    dc_place place = line->place;
    place.fix = fix;
    if (line->has_decimal_comma)
        dc_findings_add(reader->findings, DC_CODE_LABEL_SYNTAX, place,
                        "the numbers have decimal commas, and Darknet stops reading the file there, in silence; write "
                        "decimal points");
    else if (line->has_other_separator)
        dc_findings_add(reader->findings, DC_CODE_LABEL_SYNTAX, place,
                        "the numbers have commas, semicolons, quotes, brackets or no-break spaces between them, and "
                        "Darknet stops reading the file there; separate them with plain spaces");
    else
        dc_findings_add(reader->findings, DC_CODE_LABEL_CLASS, place,
                        "the class is written as %.*s, and Darknet takes what follows its digits for x; write a whole "
                        "number",
                        id->size, id->start);
}

static bool check_class(const label_reader *reader, const label_line *line) {
    const field *id = &line->fields[0];
    int last = (reader->classes ? reader->classes : INT_MAX) - 1;
    if (id->value != floor(id->value))
        dc_findings_add(reader->findings, DC_CODE_LABEL_CLASS, place_of(line, 0, 0),
                        "the line starts with %.*s, which is no class, so Darknet misreads it; the class comes first: "
                        "class x y width height",
                        id->size, id->start);
    else if (id->value < 0)
        dc_findings_add(reader->findings, DC_CODE_LABEL_CLASS, place_of(line, 0, 0),
                        "class %.*s is negative, which Darknet does not check for; classes count from 0", id->size,
                        id->start);
    else if (id->value > last)
        dc_findings_add(reader->findings, DC_CODE_LABEL_CLASS, place_of(line, 0, 0),
                        "class %.*s is out of range, so Darknet drops the box: the network's classes are 0 to %d. "
                        "Count them from 0, or raise classes=",
                        id->size, id->start, last);
    else
        return true;
    return false;
}

static bool check_box(const label_reader *reader, const label_line *line) {
    double x = line->fields[1].value;
    double y = line->fields[2].value;
    double width = line->fields[3].value;
    double height = line->fields[4].value;
    dc_place place = place_of(line, 1, 4);
    if (!isfinite(x + y + width + height))
        dc_findings_add(reader->findings, DC_CODE_LABEL_SYNTAX, place,
                        "the box holds NaN or infinity, which makes the loss NaN; was it divided by a size of 0?");
    else if (fmax(fmax(x, y), fmax(width, height)) > LARGEST_FRACTION)
        dc_findings_add(reader->findings, DC_CODE_LABEL_UNITS, place,
                        "the box is in pixels or per cent, so Darknet drops it or takes it for the whole image; write "
                        "its centre and its size as fractions of the image's width and height, from 0 to 1");
    else if (width < 0 || height < 0)
        dc_findings_add(reader->findings, DC_CODE_LABEL_UNITS, place,
                        "the box has a negative width or height, so Darknet drops it; were its corners swapped?");
    else if ((float)width == 0 || (float)height == 0)
        dc_findings_add(reader->findings, DC_CODE_LABEL_BOX, place,
                        "the box is empty, with a width or height of 0, so Darknet drops it; remove the line");
    else if (x + width / 2 <= 0 || x - width / 2 >= 1 || y + height / 2 <= 0 || y - height / 2 >= 1)
        dc_findings_add(reader->findings, DC_CODE_LABEL_UNITS, place,
                        "the box lies outside its image, so Darknet drops it; x and y are its centre, from 0 to 1");
    else
        return true;
    return false;
}

static bool starts_with_numbers(const label_line *line) {
    for (int i = 0; i < line->count && i < BOX_FIELDS; i++)
        if (!line->fields[i].is_number) return false;
    return true;
}

static dc_status add_label(label_reader *reader, const label_line *line) {
    dc_labels *labels = reader->labels;
    if (labels->count == reader->capacity) {
        reader->capacity = 2 * reader->capacity + 4;
        dc_label *items = realloc(labels->items, (size_t)reader->capacity * sizeof *items);
        if (!items) return DC_NO_MEMORY;
        labels->items = items;
    }
    labels->items[labels->count++] = (dc_label){.class_index = (int)line->fields[0].value,
                                                .x = (float)line->fields[1].value,
                                                .y = (float)line->fields[2].value,
                                                .width = (float)line->fields[3].value,
                                                .height = (float)line->fields[4].value,
                                                .line = line->place.line};
    return DC_OK;
}

static dc_status read_box(label_reader *reader, const label_line *line) {
    if (!check_field_count(reader, line) || !check_class(reader, line)) return DC_OK;
    check_spelling(reader, line);
    return check_box(reader, line) ? add_label(reader, line) : DC_OK;
}

/* Darknet takes a line's end for just another space, so a script that forgets to write them does no harm. */
static bool holds_several_boxes(const label_line *line) {
    if (line->count <= BOX_FIELDS || line->count % BOX_FIELDS || line->numbers < line->count) return false;
    for (int i = 0; i < line->count && i < MOST_FIELDS; i += BOX_FIELDS)
        if (!is_written_whole(&line->fields[i])) return false;
    return true;
}

static dc_status read_line(label_reader *reader, const dc_text_file *file, const char *text) {
    const label_line empty = {.place = {.file = file->path, .line = file->line, .text = text},
                              .commas_separate = strchr(text, ',') && commas_separate(text)};
    label_line line = empty;
    split(reader, text, INT_MAX, &line);
    if (line.count ? !starts_with_numbers(&line) : line.has_other_separator) {
        report_text(reader, &line, !file->rest[strspn(file->rest, " \t\r\n")]);
        return DC_OK;
    }
    if (line.count && !holds_several_boxes(&line)) return read_box(reader, &line);
    dc_status status = DC_OK;
    for (int boxes = line.count / BOX_FIELDS; boxes > 0 && status == DC_OK; boxes--) {
        line = empty;
        text = split(reader, text, BOX_FIELDS, &line);
        status = read_box(reader, &line);
    }
    return status;
}

dc_status dc_labels_read(const char *path, int classes, dc_findings *findings, dc_labels *out) {
    *out = (dc_labels){0};
    dc_text_file file;
    dc_status status = dc_text_file_read(path, "label file", DC_MAX_LABEL_MEGABYTES, findings, &file);
    if (status != DC_OK) return status;
    label_reader reader = {.findings = findings, .classes = classes, .labels = out};
    reader.plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!reader.plain) status = DC_NO_MEMORY;
    for (const char *text; status == DC_OK && (text = dc_text_file_next(&file));)
        status = read_line(&reader, &file, text);
    if (file.had_byte_order_mark && out->count)
        dc_findings_add(findings, DC_CODE_DATA_TEXT, (dc_place){.file = path},
                        "the file starts with a UTF-8 byte order mark (BOM), so Darknet finds no box in it; save it "
                        "without one");
    if (reader.plain) freelocale(reader.plain);
    free(file.text);
    if (status != DC_OK) {
        free(out->items);
        *out = (dc_labels){0};
    }
    return status;
}
