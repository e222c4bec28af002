# A word-frequency report over the text files in a folder. Three branches run in parallel, and a
# fourth stage joins their results. On a cluster, the folder is one of the image's.
#
#   windlass run --local examples/word-frequency.yaml -p dir="$PWD/docs"
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: word-frequency
spec:
  params:
    - {name: dir, default: /etc, description: the absolute path of a folder}
    # A pod's outputs must fit in 4 KiB, so only the top of each ranking is passed on.
    - {name: top, type: integer, default: 10, description: "the length of each ranking, up to 40"}
  stages:
    - name: totals
      container:
        image: busybox:1.35
        env: &env
          - {name: DIR, value: "${{ params.dir }}"}
          - {name: LC_ALL, value: C}
          # Prints the words of each file, one to a line and in lower case, after a line of "-".
          # It passes over what cannot be read, and files that start with binary data.
          - name: WORDS
            value: |
              for file; do
                [ -r "$file" ] && [ "$(head -c 512 "$file" | tr -cd '\000' | wc -c)" -eq 0 ] || continue
                printf '\n-\n'
                tr -cs 'A-Za-z' '\n' < "$file" | tr 'A-Z' 'a-z'
              done
        script: |
          cd "$DIR"
          find . -type f -exec sh -c "$WORDS" sh {} + 2> /dev/null | awk '
            $0 == "-" { files++; next }
            NF        { words++; if (!seen[$0]++) distinct++ }
            END       { printf "{\"files\": %d, \"words\": %d, \"distinct\": %d}\n", files, words, distinct }'
      outputs:
        - {name: counts, type: object, stdout: true}

    - name: short-words
      container:
        image: busybox:1.35
        env: *env
        script: |
          cd "$DIR"
          find . -type f -exec sh -c "$WORDS" sh {} + 2> /dev/null | grep -E '^.{3,6}$' |
            sort | uniq -c | sort -k1,1nr -k2,2 | awk 'NR <= ${{ params.top }}' > "$OUTPUTS/ranking"
      outputs:
        - {name: ranking}

    - name: long-words
      container:
        image: busybox:1.35
        env: *env
        script: |
          cd "$DIR"
          find . -type f -exec sh -c "$WORDS" sh {} + 2> /dev/null | grep -E '^.{7,24}$' |
            sort | uniq -c | sort -k1,1nr -k2,2 | awk 'NR <= ${{ params.top }}' > "$OUTPUTS/ranking"
      outputs:
        - {name: ranking}

    - name: report # waits for all three, because it reads their outputs
      container:
        image: busybox:1.35
        env:
          - name: TITLE
            value: "${{ stages.totals.outputs.counts.words }} words, ${{ stages.totals.outputs.counts.distinct }} distinct, in ${{ stages.totals.outputs.counts.files }} files under ${{ params.dir }}"
          - {name: SHORT, value: "${{ stages.short-words.outputs.ranking }}"}
          - {name: LONG, value: "${{ stages.long-words.outputs.ranking }}"}
        script: |
          chart() {
            printf '\n%s\n' "$1"
            printf '%s\n' "$2" | awk 'NF {
              if (!most) most = $1
              printf "  %-16s %6d %s\n", $2, $1, substr("##############################", 1, 1 + int(29 * $1 / most))
            }'
          }
          {
            printf '%s\n' "$TITLE"
            chart "Words of 3 to 6 letters" "$SHORT"
            chart "Longer words" "$LONG"
          } > "$OUTPUTS/text"
      outputs:
        - {name: text}
  outputs:
    - {name: report, value: "${{ stages.report.outputs.text }}"}
