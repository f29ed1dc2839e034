mod left_out;
