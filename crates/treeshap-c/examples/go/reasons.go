// Gives an applicant's reasons from a pinned explainer. From the repository's root:
//
//	cargo build --release -p treeshap-c
//	LD_LIBRARY_PATH=target/release go run crates/treeshap-c/examples/go/reasons.go credit.pin
package main

/*
#cgo CFLAGS: -I${SRCDIR}/../../include
#cgo LDFLAGS: -L${SRCDIR}/../../../../target/release -ltreeshap_c
#include <stdlib.h>
#include "treeshap.h"
*/
import "C"

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"unsafe"
)

type answer struct {
	Error   string
	Notices []string
	Records []struct {
		Fingerprint string
		Reasons     []struct {
			Value      float64
			Code, Text string
		}
	}
}

// take copies the library's text and frees it.
func take(text *C.char) string {
	defer C.treeshap_free_text(text)
	return C.GoString(text)
}

func prepare(path, question string) (*C.TreeshapQuestion, error) {
	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	cQuestion := C.CString(question)
	defer C.free(unsafe.Pointer(cQuestion))

	var message *C.char
	explainer := C.treeshap_open(cPath, nil, &message)
	if explainer == nil {
		return nil, errors.New(take(message))
	}
	defer C.treeshap_close(explainer)
	prepared := C.treeshap_prepare(explainer, cQuestion, &message)
	if prepared == nil {
		return nil, errors.New(take(message))
	}
	return prepared, nil
}

// ask may be called from any number of goroutines at once.
func ask(question *C.TreeshapQuestion, row map[string]any) (found answer, err error) {
	request, err := json.Marshal(row)
	if err != nil {
		return found, err
	}
	text := C.treeshap_ask(question, (*C.char)(unsafe.Pointer(&request[0])), C.size_t(len(request)))
	err = json.Unmarshal([]byte(take(text)), &found)
	if found.Error != "" {
		err = errors.New(found.Error)
	}
	return found, err
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: reasons PIN")
	}
	question, err := prepare(os.Args[1], `{"ask": "reasons", "adverse": "high", "top": 2}`)
	if err != nil {
		log.Fatal(err)
	}
	defer C.treeshap_free_question(question)

	found, err := ask(question, map[string]any{"income": 49400, "debt_ratio": 0.33,
		"utilization": 0.51, "late_payments": 2, "years_employed": 2, "housing": "other"})
	if err != nil {
		log.Fatal(err)
	}
	for _, notice := range found.Notices {
		log.Print(notice)
	}
	fmt.Println(found.Records[0].Fingerprint)
	for _, reason := range found.Records[0].Reasons {
		fmt.Printf("%s %+.4f %s\n", reason.Code, reason.Value, reason.Text)
	}
}
