package manifest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// File is the value of a command's -f flag: a path, or "-" for standard input.
type File string

func (f File) String() string {
	if f == "-" {
		return "standard input"
	}
	return string(f)
}

// Open gives the file to read, and puts the file's name before each line of any error.
func (f File) Open(stdin io.Reader, read func(io.Reader) error) error {
	if err := f.open(stdin, read); err != nil {
		name := f.String() + ": "
		return errors.New(name + strings.ReplaceAll(err.Error(), "\n", "\n"+name))
	}
	return nil
}

func (f File) open(stdin io.Reader, read func(io.Reader) error) error {
	if f == "-" {
		return read(stdin)
	}
	file, err := os.Open(string(f))
	if err != nil {
		return fmt.Errorf("%w: name a YAML or JSON file that you can read", errors.Unwrap(err))
	}
	defer func() { _ = file.Close() }() // It was only read.
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return errors.New("it is a folder: name a YAML or JSON file in it")
	}
	return read(file)
}
