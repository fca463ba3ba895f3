/* Each file beside this one holds programs that start at a `//// name` line and include this.
   One loop of each says what parlens must find:

     proven CLAUSES, observed CLAUSES   that verdict, with exactly those clauses
     blocked TEXT, unknown TEXT         that verdict and no pragma, with TEXT in the reason
     rewrite TEXT                       blocked, with a rewrite after which a pragma is safe
     by IDS                             these transformations remove its obstacles
     with ID, without ID                it has an edit of this transformation that only `tune` would choose, or has none
     tasks VERDICT, no-tasks            the recursive calls that start at this line become tasks, or do not
     refused TEXT                       it has no fix of any kind, with TEXT in the reason
     race TEXT, no-race                 an omp-data-race diagnostic or none, and no new pragma */
#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define N 4000
#define show(value) printf("%.17g\n", (double)(value))
