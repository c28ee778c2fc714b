//go:build libxml2

package xsd

/*
#cgo pkg-config: libxml-2.0
#include <stdio.h>
#include <libxml/parser.h>
#include <libxml/xmlschemas.h>
#include <libxml/xmlschemastypes.h>

// A complaint keeps the first error only, so a document full of them costs no more than one.
typedef struct { char text[512]; } complaint;

static void complain(complaint *c, int line, const char *text) {
	if (c->text[0] == 0) snprintf(c->text, sizeof c->text, "line %d: %s", line, text ? text : "invalid");
}

static void onError(void *c, const xmlError *e) {
	if (e->level >= XML_ERR_ERROR) complain(c, e->line, e->message);
}

static void onParserError(void *parser, const xmlError *e) {
	onError(((xmlParserCtxtPtr)parser)->_private, e);
}

// Entities are declared only in a DOCTYPE, and the parser stops before it reads any.
static void onDoctype(void *context, const xmlChar *name, const xmlChar *public, const xmlChar *system) {
	xmlParserCtxtPtr parser = context;
	complain(parser->_private, parser->input->line, "a DOCTYPE is not allowed");
	xmlStopParser(parser);
}

static xmlDocPtr parse(const char *data, int size, int isUTF8, complaint *c) {
	xmlParserCtxtPtr parser = xmlNewParserCtxt();
	if (parser == NULL) return NULL;
	parser->_private = c;
	parser->sax->serror = (xmlStructuredErrorFunc)onParserError;
	parser->sax->internalSubset = onDoctype;
	int options = XML_PARSE_NONET | XML_PARSE_BIG_LINES | (isUTF8 ? XML_PARSE_IGNORE_ENC : 0);
	xmlDocPtr doc = xmlCtxtReadMemory(parser, data, size, NULL, NULL, options);
	xmlFreeParserCtxt(parser);
	if (c->text[0] == 0) return doc;
	xmlFreeDoc(doc);
	return NULL;
}

// A schema names others only in the schemaLocation of its root's children.
static xmlSchemaPtr compile(xmlDocPtr doc, complaint *c) {
	for (xmlNodePtr n = xmlFirstElementChild(xmlDocGetRootElement(doc)); n; n = xmlNextElementSibling(n)) {
		if (xmlHasProp(n, BAD_CAST "schemaLocation")) {
			complain(c, n->line, "a schema may not include, import or redefine another: merge them into one");
			return NULL;
		}
	}
	xmlSchemaParserCtxtPtr compiler = xmlSchemaNewDocParserCtxt(doc);
	xmlSchemaSetParserStructuredErrors(compiler, (xmlStructuredErrorFunc)onError, c);
	xmlSchemaPtr schema = xmlSchemaParse(compiler);
	xmlSchemaFreeParserCtxt(compiler);
	return schema;
}

// With a schema given, libxml2 ignores a document's xsi:schemaLocation.
static int valid(xmlSchemaPtr schema, xmlDocPtr doc, complaint *c) {
	xmlSchemaValidCtxtPtr validator = xmlSchemaNewValidCtxt(schema);
	xmlSchemaSetValidStructuredErrors(validator, (xmlStructuredErrorFunc)onError, c);
	int status = xmlSchemaValidateDoc(validator, doc);
	xmlSchemaFreeValidCtxt(validator);
	return status == 0;
}
*/
import "C"

import (
	"cmp"
	"errors"
	"math"
	"runtime"
	"strings"
	"unsafe"
)

// libxml2 must be set up before two threads use it.
func init() {
	C.xmlInitParser()
	C.xmlSchemaInitTypes()
}

// compiled owns a schema in C's memory, which is freed with it.
type compiled struct{ schema C.xmlSchemaPtr }

func compile(source []byte) (*compiled, error) {
	doc, err := parse(source, false)
	if err != nil {
		return nil, err
	}
	var complaint C.complaint
	schema := C.compile(doc, &complaint)
	if schema == nil {
		C.xmlFreeDoc(doc)
		return nil, asError(&complaint)
	}
	c := &compiled{schema}
	runtime.AddCleanup(c, func(schema C.xmlSchemaPtr) {
		C.xmlSchemaFree(schema)
		C.xmlFreeDoc(doc)
	}, schema)
	return c, nil
}

// validate checks a document. If isUTF8, the encoding that it declares is ignored.
func (c *compiled) validate(data []byte, isUTF8 bool) error {
	defer runtime.KeepAlive(c)
	doc, err := parse(data, isUTF8)
	if err != nil {
		return err
	}
	defer C.xmlFreeDoc(doc)
	var complaint C.complaint
	if C.valid(c.schema, doc, &complaint) == 0 {
		return asError(&complaint)
	}
	return nil
}

func parse(data []byte, isUTF8 bool) (C.xmlDocPtr, error) {
	if len(data) == 0 || len(data) > math.MaxInt32 {
		return nil, errors.New("the document is empty, or over 2 GiB")
	}
	var ignoreDeclared C.int
	if isUTF8 {
		ignoreDeclared = 1
	}
	var complaint C.complaint
	doc := C.parse((*C.char)(unsafe.Pointer(&data[0])), C.int(len(data)), ignoreDeclared, &complaint)
	if doc == nil {
		return nil, asError(&complaint)
	}
	return doc, nil
}

func asError(c *C.complaint) error {
	text := strings.ToValidUTF8(strings.TrimSpace(C.GoString(&c.text[0])), "")
	return errors.New(cmp.Or(text, "libxml2 failed, and gave no reason"))
}
