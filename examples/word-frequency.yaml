# This workflow reports the most common words in the text files of a folder. One stage lists the files, a loop counts
# the words of each file in its own pod, and a third stage adds up the counts. On a cluster, `dir` must be a folder in
# the image.
#
#   windlass run --local examples/word-frequency.yaml -p dir="$PWD/docs"
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: word-frequency
spec:
  params:
    - {name: dir, default: /etc, description: the absolute path of a folder}
    - {name: files, type: integer, default: 20, description: "how many files to read, up to 30"}
    - {name: top, type: integer, default: 10, description: "the length of each ranking, up to 25"}
  stages:
    - name: list
      container:
        image: busybox:1.35
        env:
          - {name: DIR, value: "${{ params.dir }}"}
          - {name: LC_ALL, value: C}
        # The script skips files that are empty, unreadable or binary. It lists at most 30 files, because
        # the stage `report` gets all their counts in one variable, which can hold only 128 KiB.
        script: |
          cd "$DIR"
          find . -type f -size +0c ! -path '*[[:cntrl:]]*' 2> /dev/null | sort | while IFS= read -r file; do
            [ -r "$file" ] && [ "$(head -c 512 "$file" | tr -cd '\000' | wc -c)" -eq 0 ] || continue
            printf '%s\n' "$file"
          done | awk 'NR > ${{ math.least(params.files, 30) }} || (size += length($0) + 1) > 3800 { exit } 1' > "$OUTPUTS/files"
      outputs:
        - {name: files}

    - name: count
      forEach: "${{ stages.list.outputs.files.split('\\n').filter(file, file != '') }}"
      parallelism: 4
      container:
        image: busybox:1.35
        env:
          - {name: FILE, value: "${{ params.dir }}/${{ item }}"}
          - {name: LC_ALL, value: C}
        # For the same reason, this script keeps only 4 KiB of a file's most common words. So a word is not
        # counted in a file in which it is rare.
        script: |
          words() { tr -cs 'A-Za-z' '\n' < "$FILE" | tr 'A-Z' 'a-z'; }
          words | awk 'NF { n++ } END { print n + 0 }' > "$OUTPUTS/words"
          words | grep -E '^.{3,24}$' | sort | uniq -c | sort -k1,1nr -k2,2 |
            awk '(size += length($1 $2) + 2) <= 3800 { print $1, $2 }' > "$OUTPUTS/counts"
      outputs:
        - {name: words, type: integer}
        - {name: counts}

    - name: report # each output of the loop is a list, with an entry for each file
      container:
        image: busybox:1.35
        env:
          - {name: DIR, value: "${{ params.dir }}"}
          - {name: WORDS, value: "${{ stages.count.outputs.words.map(n, string(n)).join(' ') }}"}
          - {name: COUNTS, value: "${{ stages.count.outputs.counts.join('\\n') }}"}
          - {name: LC_ALL, value: C}
        script: |
          chart() {
            printf '\nWords of %d to %d letters\n' "$1" "$2"
            printf '%s\n' "$COUNTS" |
              awk -v least="$1" -v most="$2" 'length($2) >= least && length($2) <= most { sum[$2] += $1 }
                END { for (word in sum) print sum[word], word }' |
              sort -k1,1nr -k2,2 | awk 'NR <= ${{ math.least(params.top, 25) }} {
                if (!first) first = $1
                printf "  %-16s %6d %s\n", $2, $1, substr("##############################", 1, 1 + int(29 * $1 / first))
              }'
          }
          total=0
          for words in $WORDS; do total=$((total + words)); done
          {
            printf '%d words in %d files under %s\n' "$total" ${{ size(stages.count.outputs.words) }} "$DIR"
            chart 3 6
            chart 7 24
          } > "$OUTPUTS/text"
      outputs:
        - {name: text}
  outputs:
    - {name: report, value: "${{ stages.report.outputs.text }}"}
