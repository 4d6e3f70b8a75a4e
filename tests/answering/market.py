"""Orders at a market. Quay has the one largest order, and Mill the largest total."""

MARKET = """\
placed,shipped,buyer,stall,fruit,quantity,revenue
2030-01-02,2030-01-09,Marta Vane,Mill,Pear,2,40
2030-04-11,2030-04-15,Marten Oak,Mill,Plum,5,55
2030-08-20,2030-08-22,Ines Roe,Quay,Pear,9,90
2030-12-28,2031-01-04,Marta Vane,Heath,Quince,1,12
2031-01-15,2031-01-18,Ines Roe,Mill,Pear,3,61
2031-02-10,2031-02-12,Marten Oak,Heath,Plum,4,33
2031-03-05,2031-03-09,Marta Vane,Quay,Plum,2,17
2031-03-21,2031-03-24,Ines Roe,Mill,Quince,6,48
2031-04-02,2031-04-06,Marta Vane,Heath,Pear,1,21
"""
