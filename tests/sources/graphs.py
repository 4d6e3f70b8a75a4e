ZOO = r"""
@prefix z: <http://zoo.example/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
z:Bird rdfs:subClassOf z:Animal .
z:hasKeeper rdfs:comment "Who feeds it." .
z:ada a z:Keeper ; rdfs:label "Ada Finch" ; z:salary 3100 .
z:bo a z:Keeper ; rdfs:label "Bo Lind" ; z:salary 2800 .
z:pip a z:Bird ; rdfs:label "Piep"@de, "Pip"@en ; z:hasKeeper z:ada ; z:eats "fish" ;
    z:weight [ a z:Weight ; z:amount 4.5 ] .
z:mo a z:Animal ; rdfs:label "Mo \"Big\" O'Hara" ; z:hasKeeper z:bo ; z:eats "hay", "leaves" ;
    z:weight [ a z:Weight ; z:amount 310.5 ] .
z:tusk a z:Animal ; rdfs:label "Tusk" ; z:hasKeeper z:bo ; z:eats "hay" ;
    z:weight [ a z:Weight ; z:amount 2900.5 ] .
"""
