# Adds up the whole numbers on its input, one to a line. Exits with 2 at anything else.
sum=0
while read -r number; do
    case ${number#-} in "" | *[!0-9]*) exit 2 ;; esac
    sum=$((sum + number))
done
echo "$sum"
