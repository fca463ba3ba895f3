# A long log comes before any error.
shift: shift.c
	@seq -f 'checking for feature %g... yes' 200
	$(CC) -O2 shift.c -o shift

count: count.c
	$(CC) -O2 -Iown count.c -o count -lpthread
