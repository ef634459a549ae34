package launch

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// logs returns glob patterns for the job's output and error files.
func (r row) logs() []string {
	var patterns []string
	for _, name := range []string{r.stdout, r.stderr} {
		if name == "" || name == "/dev/null" {
			continue
		}
		// squeue gives an array task the default name of an ordinary job.
		if folder, base := filepath.Split(name); r.task != "" && base == "slurm-"+r.id+".out" {
			name = folder + "slurm-%A_%a.out"
		}
		pattern := r.expand(name)
		if !filepath.IsAbs(name) {
			pattern = filepath.Join(Literal(r.folder), pattern)
		}
		patterns = append(patterns, pattern)
	}
	return slices.Compact(patterns)
}

// expand fills in a file name pattern as sbatch does for the batch script.
func (r row) expand(name string) string {
	if strings.Contains(name, `\`) { // it turns all replacement off
		return Literal(strings.ReplaceAll(name, `\`, ""))
	}
	const noTask = "4294967294"
	task := r.task
	if task == "" {
		task = noTask
	}
	numbers := map[byte]string{
		'A': r.array, 'a': task, 'b': task[len(task)-1:], 'j': r.id, 'J': r.id, 'n': "0", 't': "0",
	}
	words := map[byte]string{'%': "%", 'N': r.batchHost, 's': "batch", 'u': r.user, 'x': r.name}
	if r.sluid != "" {
		words['S'], numbers['r'] = r.sluid, r.restarts
	}
	return regexp.MustCompile(`%\d*.|[^%]+`).ReplaceAllStringFunc(name, func(piece string) string {
		if piece[0] != '%' {
			return Literal(piece)
		}
		letter := piece[len(piece)-1]
		if number, ok := numbers[letter]; ok {
			const maxWidth = 10
			width, _ := strconv.Atoi(piece[1 : len(piece)-1])
			return strings.Repeat("0", max(0, min(width, maxWidth)-len(number))) + number
		}
		if word, ok := words[letter]; ok {
			return Literal(word)
		}
		// A later release may fill it in. Only the job's id keeps other jobs' logs from matching then.
		if unicode.IsLetter(rune(letter)) && regexp.MustCompile(`%\d*[jJ]`).MatchString(name) {
			return "*"
		}
		return Literal(piece)
	})
}
